#include <atomic>
#include <ranges>
#include <set>

#include "common/base/log.h"
#include "common/row/portable_name.h"
#include "connectors/lake/sink/table_markers.h"
#include "connectors/lake/source/feed_reader.h"
#include "connectors/lake/source/table_source.h"

namespace tailrace::lake {
namespace {

// The table's partition comes last, and is there only until its rows have been read.
class BackfillSource : public Source {
 public:
  BackfillSource(const TableSourceOptions& table, const Schema& schema, Storage& storage,
                 std::unique_ptr<Source> topics, std::function<bool(const std::string&)> is_read)
      : path_(table.path),
        decode_{.columns = ColumnsNamedAs(WithPortableNames(schema))},
        feed_(table, storage),
        reader_(feed_, storage, decode_),
        topics_(std::move(topics)),
        is_read_(std::move(is_read)) {}

  std::string Identity() const override { return topics_->Identity(); }
  size_t CountStillRead(const std::vector<PartitionProgress>& stored) const override {
    return topics_->CountStillRead(stored);
  }
  std::string Describe(const Partition& partition, int64_t position) const override {
    return partition.name == kTablePartition ? fmt::format("table {}, row {}", path_, position)
                                             : topics_->Describe(partition, position);
  }
  Status Connect() override { return topics_->Connect(); }
  Status CheckRights() override { return topics_->CheckRights(); }
  WorkProgress ReadSoFar() override { return topics_->ReadSoFar(); }

  Result<std::vector<std::unique_ptr<SourceReader>>> Start(SourceStart start) override {
    const bool is_new = start.partitions.empty();
    is_backfilling_ = is_new || TRY(reader_.Restore(start.partitions));
    if (is_backfilling_) TRY(At("backfill", feed_.Refresh()));
    if (is_new) feed_.Begin();
    if (is_new) WarnOfUnreadColumns();
    start.partitions = is_new ? TRY(MarkedOffsets()) : WithoutTable(std::move(start.partitions));
    std::vector<std::unique_ptr<SourceReader>> readers = TRY(topics_->Start(std::move(start)));
    for (size_t i = 0; i < readers.size(); ++i)
      readers[i] = std::make_unique<Reader>(*this, std::move(readers[i]), i == 0);
    return readers;
  }

  // The topics begin at a barrier, so that no record overtakes a row of the table.
  std::vector<Partition*> Partitions() override {
    std::vector<Partition*> partitions = topics_->Partitions();
    if (is_backfilling_ && !feed_.First()) {
      is_backfilling_ = false;
      log::Info("the backfill from {} has ended", path_);
    }
    if (is_backfilling_) partitions.push_back(&reader_.SavedPartition());
    return partitions;
  }

  Status Confirm(const std::vector<PartitionProgress>& partitions) override {
    return topics_->Confirm(WithoutTable(partitions));
  }
  void OnCommitted(const std::vector<PartitionProgress>& partitions) override {
    topics_->OnCommitted(WithoutTable(partitions));
  }

 private:
  class Reader : public SourceReader {
   public:
    Reader(BackfillSource& source, std::unique_ptr<SourceReader> topics, bool is_first)
        : source_(source), topics_(std::move(topics)), is_first_(is_first) {}

    Result<ReadOutcome> Read(RecordConsumer& consumer) override {
      if (!source_.is_backfilling_) return topics_->Read(consumer);
      const bool has_more = is_first_ && TRY(source_.reader_.Read(consumer)) == ReadOutcome::kMore;
      return has_more ? ReadOutcome::kMore : ReadOutcome::kWaiting;
    }

   private:
    BackfillSource& source_;
    std::unique_ptr<SourceReader> topics_;
    bool is_first_;
  };

  void WarnOfUnreadColumns() const {
    const TableLayout layout = feed_.Layout();
    for (const Column& column : layout.columns) {
      const auto reads_it = [&](const ColumnOptions& own) {
        return LooseName(own.field.name) == LooseName(column.name);
      };
      if (std::ranges::none_of(decode_.columns, reads_it) &&
          !std::ranges::contains(layout.partition_by, column.name))
        log::Warn("backfill: no column of the source reads the column '{}' of {}", column.name,
                  path_);
    }
  }

  static std::vector<PartitionProgress> WithoutTable(std::vector<PartitionProgress> partitions) {
    std::erase_if(partitions,
                  [](const auto& partition) { return partition.name == kTablePartition; });
    return partitions;
  }

  // The markers of the one sink that has written the table from this source's topics.
  Result<std::vector<Marker>> MarkersOfWriter() const {
    const auto sink_of = [](const Marker& marker) { return marker.pipeline + "." + marker.sink; };
    std::vector<Marker> markers = TRY(ReadMarkers(feed_.State(), path_));
    std::set<std::string> writers;
    for (const Marker& marker : markers) {
      const auto logs = std::views::values(marker.offsets) | std::views::join | std::views::keys;
      if (std::ranges::any_of(logs, is_read_)) writers.insert(sink_of(marker));
    }
    if (writers.size() > 1) {
      return Invalid(
          "backfill: the sinks {} and {} have both written {} from this source's topics. Use a "
          "table that one sink has written",
          *writers.begin(), *writers.rbegin(), path_);
    }
    std::erase_if(markers,
                  [&](const Marker& marker) { return !writers.contains(sink_of(marker)); });
    return markers;
  }

  Result<std::vector<PartitionProgress>> MarkedOffsets() const {
    std::map<std::string, int64_t> offsets;
    for (const Marker& marker : TRY(MarkersOfWriter())) {
      if (std::ranges::any_of(std::views::keys(marker.offsets), IsShuffle)) {
        return Invalid(
            "backfill: the rows of {} came through a shuffle, so its offsets do not say which it "
            "has. Use a table that has no key, and whose sink reads the topic's source itself",
            path_);
      }
      // A marker from before a rescale shares logs with later ones, but never has a later offset.
      for (const auto& [log, offset] : std::views::values(marker.offsets) | std::views::join) {
        if (is_read_(log)) offsets[log] = std::max(offsets[log], offset);
      }
    }
    if (offsets.empty()) {
      return Invalid(
          "backfill: no marker of {} has offsets of this source's topics, so there is no telling "
          "where to go on. Name a table that Tailrace has written from them, in its own `format`. "
          "If its writer has a backfill, let that end first",
          path_);
    }
    std::vector<PartitionProgress> partitions;
    partitions.reserve(offsets.size());
    for (const auto& [log, offset] : offsets) partitions.push_back({.offset = offset, .log = log});
    return partitions;
  }

  std::string path_;
  DecodeOptions decode_;
  TableFeed feed_;
  FeedReader reader_;
  std::unique_ptr<Source> topics_;
  std::function<bool(const std::string&)> is_read_;
  std::atomic<bool> is_backfilling_ = false;
};

}  // namespace

std::unique_ptr<Source> MakeBackfillSource(const TableSourceOptions& table, const Schema& schema,
                                           Storage& storage, std::unique_ptr<Source> topics,
                                           std::function<bool(const std::string& log)> is_read) {
  return std::make_unique<BackfillSource>(table, schema, storage, std::move(topics),
                                          std::move(is_read));
}

}  // namespace tailrace::lake
