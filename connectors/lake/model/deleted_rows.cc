#include "connectors/lake/model/deleted_rows.h"

#include <bit>

#include <zlib.h>

#include "common/row/tuple.h"

namespace tailrace::lake {
namespace {

constexpr uint32_t kVectorMagic = 1'681'511'377;

uint32_t Crc32Of(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

}  // namespace

DeletedRows::DeletedRows(Bitmap positions) : count_(static_cast<int64_t>(positions.cardinality())) {
  positions.runOptimize();
  positions.shrinkToFit();
  positions_ = std::make_shared<const Bitmap>(std::move(positions));
}

const Bitmap& DeletedRows::Positions() const {
  static const Bitmap kNone;
  return positions_ ? *positions_ : kNone;
}

std::vector<uint32_t> ValuesOf(const Bitmap& bitmap) {
  std::vector<uint32_t> values(bitmap.cardinality());
  bitmap.toUint32Array(values.data());
  return values;
}

void AppendBitmap(const Bitmap& bitmap, std::string& out) {
  const size_t start = out.size();
  out.resize(start + bitmap.getSizeInBytes());
  bitmap.write(&out[start]);
}

std::optional<Bitmap> TakeBitmap(std::string_view& bytes) {
  using namespace roaring::api;
  roaring_bitmap_t* read = roaring_bitmap_portable_deserialize_safe(bytes.data(), bytes.size());
  if (read == nullptr) return std::nullopt;
  const bool is_valid = roaring_bitmap_internal_validate(read, nullptr);
  Bitmap bitmap(read);
  if (!is_valid) return std::nullopt;
  bytes.remove_prefix(roaring_bitmap_portable_deserialize_size(bytes.data(), bytes.size()));
  return bitmap;
}

// The bitmap is one of 64 bits: a count of 32-bit bitmaps, each after its positions' upper half.
std::string EncodeVectorBlob(const DeletedRows& deleted) {
  ByteBuffer header;
  header.AppendRaw(kVectorMagic);
  header.AppendRaw(uint64_t{1});
  header.AppendRaw(uint32_t{0});
  std::string data(header.View());
  AppendBitmap(deleted.Positions(), data);
  ByteBuffer blob;
  blob.AppendRaw(std::byteswap(static_cast<uint32_t>(data.size())));
  blob.Append(data);
  blob.AppendRaw(std::byteswap(Crc32Of(data)));
  return std::string(blob.View());
}

std::optional<Bitmap> DecodeVectorBlob(std::string_view blob) {
  if (blob.size() < kVectorFrameBytes) return std::nullopt;
  const std::string_view data = blob.substr(sizeof(uint32_t), blob.size() - kVectorFrameBytes);
  if (std::byteswap(LoadBytes<uint32_t>(blob.begin())) != data.size() ||
      std::byteswap(LoadBytes<uint32_t>(data.end())) != Crc32Of(data))
    return std::nullopt;
  return DecodeVectorData(data);
}

std::optional<Bitmap> DecodeVectorData(std::string_view data) {
  constexpr size_t kHeaderBytes = sizeof kVectorMagic + sizeof(uint64_t);
  if (data.size() < kHeaderBytes || LoadBytes<uint32_t>(data.begin()) != kVectorMagic)
    return std::nullopt;
  const auto bitmaps = LoadBytes<uint64_t>(&data[sizeof kVectorMagic]);
  if (bitmaps == 0) return Bitmap();
  data.remove_prefix(kHeaderBytes);
  if (bitmaps > 1 || data.size() < sizeof(uint32_t) || LoadBytes<uint32_t>(data.begin()) != 0)
    return std::nullopt;
  data.remove_prefix(sizeof(uint32_t));
  return TakeBitmap(data);
}

}  // namespace tailrace::lake
