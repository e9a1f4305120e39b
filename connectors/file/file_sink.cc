#include "connectors/file/file_sink.h"

#include <ranges>

#include "common/base/crash_points.h"
#include "connectors/lake/parquet/parquet_writer.h"
#include "connectors/storage/staged_file.h"

namespace tailrace {
namespace {

Result<DeliveryFile> StageParquet(const Staging& staging, const Schema& schema,
                                  const Destination::RowScan& rows) {
  // A buffer's capacity may be twice its content, and encoding needs more.
  const size_t group_bytes = std::min(64 * kMiB, staging.memory_bytes / 3);
  const std::unique_ptr<lake::ParquetWriter> writer = TRY(
      lake::ParquetWriter::Open(lake::ColumnsOf(schema), TRY(StagedFile::Begin(staging, "rows"))));
  lake::RowGroup group;
  DeliveryFile file;
  TRY(rows([&](TupleView row) {
    ++file.rows;
    group.Add(row);
    return group.Bytes() < group_bytes ? Status()
                                       : writer->WriteRowGroup(std::exchange(group, {}).Rows());
  }));
  if (group.Bytes() > 0) TRY(writer->WriteRowGroup(group.Rows()));
  file.staged = TRY(writer->Finish());
  return file;
}

class FileSink : public Destination {
 public:
  FileSink(FileSinkOptions options, Encoder encoder, Storage& storage, std::string pipeline,
           std::string sink)
      : options_(std::move(options)),
        encoder_(std::move(encoder)),
        storage_(storage),
        pipeline_(std::move(pipeline)),
        sink_(std::move(sink)) {}

  std::string Location() const override { return "the folder " + options_.path; }
  Micros Interval() const override { return options_.roll_interval; }
  bool KeepsItsRows() const override { return false; }

  // Other sinks may share the folder, so only files that carry this sink's name count as markers.
  Result<std::vector<Marker>> Inspect() override {
    std::map<std::string, Marker> latest;
    for (const std::string& name : TRY(storage_.List(options_.path))) {
      const auto parts = std::views::split(name, '.') | std::ranges::to<std::vector<std::string>>();
      if (parts.size() != 6 || parts[0] != pipeline_ || parts[1] != sink_ + ShardSuffix()) continue;
      if (const std::optional<int64_t> batch = ParseInteger(parts[3])) {
        latest[parts[2]] = {pipeline_, sink_, parts[2], options_.shard, BatchId(*batch), parts[4]};
      }
    }
    return std::views::values(latest) | std::ranges::to<std::vector>();
  }

  Status Fence(const OwnerCheck& check_owner) override {
    check_owner_ = check_owner;
    return {};
  }

  Status Create() override {
    TRY(storage_.Begin(options_.path + "/probe"));
    return {};
  }

  Result<Delivery> Prepare(const RowScan& rows, const Marker& marker,
                           const Staging& staging) override {
    const auto append = [&](TupleView row, ByteBuffer& out) {
      encoder_.Append(row, out);
      out.Append('\n');
    };
    DeliveryFile file = TRY(encoder_.Format() == RecordFormat::kParquet
                                ? StageParquet(staging, encoder_.Columns(), rows)
                                : StageRows(staging, encoder_.Header(), rows, append));
    // The name is the marker that Inspect reads back, so it is a stored format.
    file.path =
        fmt::format("{}.{}.{}.{:012}.{}.{}", pipeline_, sink_ + ShardSuffix(), marker.checkpoint,
                    marker.batch, marker.commit, encoder_.FileExtension());
    return Delivery{marker, {std::move(file)}};
  }

  Status Apply(const Delivery& delivery, const Staging& staging) override {
    for (const DeliveryFile& file : delivery.files)
      TRY(storage_.TraitsAt(options_.path).can_rename
              ? PublishOnce(file, staging)
              : PublishStagedFile(staging, file, options_.path));
    return {};
  }

 private:
  // A consumer may take a file away at once, so its absence does not show that it was never there.
  // It is first put in the folder under a hidden name, and a note in the checkpoint says so. From
  // then on, the hidden file is gone exactly if the file has been published.
  Status PublishOnce(const DeliveryFile& file, const Staging& staging) {
    DeliveryFile hidden = file;
    hidden.path = fmt::format(".{}.tmp", file.path);
    const std::string note = fmt::format("{}/{}.hidden", staging.root, file.staged.path);
    if (!TRY(staging.storage->Exists(note))) {
      TRY(PublishStagedFile(staging, hidden, options_.path));
      // A newer owner may have published the file since, and then this copy must stay hidden.
      TRY(check_owner_());
      TRY(UnlessExists(staging.storage->Create(note, "")));
      CrashPoint("file-hidden");
    }
    const Status renamed =
        storage_.Rename(options_.path + "/" + hidden.path, options_.path + "/" + file.path);
    return FailedWith(renamed, ErrorKind::kNotFound) ? Status() : renamed;
  }

  // A sink's name cannot contain '@', so this never collides with another sink's files.
  std::string ShardSuffix() const {
    return options_.shard == 0 ? "" : fmt::format("@{}", options_.shard);
  }

  FileSinkOptions options_;
  Encoder encoder_;
  Storage& storage_;
  std::string pipeline_;
  std::string sink_;
  OwnerCheck check_owner_;
};

}  // namespace

std::unique_ptr<Destination> MakeFileSink(FileSinkOptions options, Encoder encoder,
                                          Storage& storage, std::string pipeline,
                                          std::string sink) {
  return std::make_unique<FileSink>(std::move(options), std::move(encoder), storage,
                                    std::move(pipeline), std::move(sink));
}

}  // namespace tailrace
