#include "connectors/lake/hudi/hudi_logs.h"

#include <bit>

#include "connectors/formats/avro_bytes.h"
#include "connectors/lake/model/data_files.h"
#include "connectors/lake/model/instants.h"

namespace tailrace::lake {
namespace {

constexpr std::string_view kLogMagic = "#HUDI#";
constexpr uint32_t kLogVersion = 1;
constexpr uint32_t kDeleteBlock = 1;
constexpr uint32_t kInstantHeader = 0;
constexpr uint32_t kAvroDeletesVersion = 3;
// Branches of the unions in Hudi's schema of a delete record.
constexpr int64_t kStringBranch = 1;
constexpr int64_t kIntBranch = 2;

// The magic and the block's size, and then its version, type, count of headers, and the header's
// key and size.
constexpr size_t kInstantOffset = kLogMagic.size() + sizeof(uint64_t) + (5 * sizeof(uint32_t));
// The content's size, its version, and the size of its records.
constexpr size_t kRecordsOffset =
    kInstantOffset + kInstantSize + sizeof(uint64_t) + (2 * sizeof(uint32_t));
// The count of footers, and the size once more.
constexpr size_t kLogTrailerBytes = sizeof(uint32_t) + sizeof(uint64_t);

// Wraps Avro's array of delete records in a block. Its numbers are big-endian.
std::string DeleteBlockOf(std::string_view instant, std::string_view records) {
  const uint64_t size = kRecordsOffset + records.size() + kLogTrailerBytes;
  ByteBuffer block;
  block.Append(kLogMagic);
  block.AppendRaw(std::byteswap(size - kLogMagic.size() - sizeof size));
  for (const uint32_t number :
       {kLogVersion, kDeleteBlock, 1U, kInstantHeader, uint32_t{kInstantSize}})
    block.AppendRaw(std::byteswap(number));
  block.Append(instant);
  block.AppendRaw(std::byteswap(uint64_t{(2 * sizeof(uint32_t)) + records.size()}));
  block.AppendRaw(std::byteswap(kAvroDeletesVersion));
  block.AppendRaw(std::byteswap(static_cast<uint32_t>(records.size())));
  block.Append(records);
  block.AppendRaw(uint32_t{0});
  block.AppendRaw(std::byteswap(size - sizeof size));
  return std::string(block.View());
}

std::optional<std::string_view> TakeUnionString(std::string_view& bytes) {
  if (avro::TakeLong(bytes) != kStringBranch) return std::nullopt;
  const auto size = static_cast<size_t>(avro::TakeLong(bytes).value_or(-1));
  if (size > bytes.size()) return std::nullopt;
  return std::exchange(bytes, bytes.substr(size)).substr(0, size);
}

}  // namespace

std::string LogPrefixOf(std::string_view base_file) {
  return fmt::format(".{}_", DataFileName::OfPath(base_file).value_or(DataFileName()).file_id);
}

std::string LogPathOf(const std::string& base_file, int number) {
  return fmt::format("{}/{}{}.log.{}_0-0-0", FolderOf(base_file), LogPrefixOf(base_file),
                     InstantOf(base_file), number);
}

std::string EncodeDeleteLog(const DeleteLog& log, std::string_view partition) {
  ByteBuffer records;
  avro::AppendLong(log.ids.Count(), records);
  for (const RowId id : log.ids.All()) {
    avro::AppendLong(kStringBranch, records);
    avro::AppendString(std::string_view(id.Text()), records);
    avro::AppendLong(kStringBranch, records);
    avro::AppendString(partition, records);
    // An ordering value of zero makes the delete win. Hudi 0.15 fails on a null one.
    avro::AppendLong(kIntBranch, records);
    avro::AppendLong(0, records);
  }
  avro::AppendLong(0, records);
  return DeleteBlockOf(log.instant, records.View());
}

std::optional<DeleteLog> DecodeDeleteLog(std::string_view bytes) {
  if (bytes.size() < kRecordsOffset + kLogTrailerBytes) return std::nullopt;
  DeleteLog log{std::string(bytes.substr(kInstantOffset, kInstantSize))};
  std::string_view records =
      bytes.substr(kRecordsOffset, bytes.size() - kRecordsOffset - kLogTrailerBytes);
  if (DeleteBlockOf(log.instant, records) != bytes) return std::nullopt;
  for (int64_t count = avro::TakeLong(records).value_or(0); count > 0; --count) {
    const std::optional<RowId> id = TakeUnionString(records).and_then(RowId::Parse);
    if (!id || !TakeUnionString(records) || avro::TakeLong(records) != kIntBranch ||
        avro::TakeLong(records) != 0)
      return std::nullopt;
    log.ids.Add(*id);
  }
  return avro::TakeLong(records) == 0 ? std::optional(std::move(log)) : std::nullopt;
}

}  // namespace tailrace::lake
