#include "connectors/lake/source/table_source.h"

#include "common/base/log.h"
#include "common/base/periodic.h"
#include "connectors/lake/source/feed_reader.h"

namespace tailrace::lake {
namespace {

constexpr Micros kTablePollInterval = kSecond;

class TableSource : public Source {
 public:
  TableSource(TableSourceOptions options, DecodeOptions decode, Storage& storage)
      : options_(std::move(options)),
        decode_(std::move(decode)),
        feed_(options_, storage),
        reader_(feed_, storage, decode_) {}

  // This is a stored format.
  std::string Identity() const override {
    return fmt::format("the {} table {}", NameOf(options_.format), options_.path);
  }

  std::string Describe(const Partition& /*partition*/, int64_t position) const override {
    return fmt::format("table {}, row {}", options_.path, position);
  }

  Status Connect() override {
    TRY(feed_.Refresh());
    return feed_.CheckCanBeFollowed();
  }

  Result<std::vector<std::unique_ptr<SourceReader>>> Start(SourceStart start) override {
    is_bounded_ = start.bounded;
    if (!TRY(reader_.Restore(start.partitions))) feed_.Begin();
    TRY(Poll());
    if (!feed_.First()) TRY(end_);
    std::vector<std::unique_ptr<SourceReader>> readers;
    readers.reserve(start.readers);
    for (size_t i = 0; i < start.readers; ++i)
      readers.push_back(std::make_unique<Reader>(*this, i == 0));
    if (is_bounded_) return readers;
    poller_.emplace(kTablePollInterval, [this, wake = start.wake] {
      const Status polled = Poll();
      if (is_reachable_.exchange(polled.has_value()) && !polled)
        log::Warn("no new commits are picked up for now: {}", polled.error().message);
      wake(0);
    });
    return readers;
  }

  std::vector<Partition*> Partitions() override {
    Partition& partition = reader_.SavedPartition();
    if (partition.phase == PartitionPhase::kCaughtUp && is_bounded_)
      partition.phase = PartitionPhase::kEnded;
    if (partition.phase == PartitionPhase::kCaughtUp && !is_reachable_)
      partition.phase = PartitionPhase::kUnknown;
    return {&partition};
  }

 private:
  class Reader : public SourceReader {
   public:
    Reader(TableSource& source, bool is_first) : source_(source), is_first_(is_first) {}

    Result<ReadOutcome> Read(RecordConsumer& consumer) override {
      const ReadOutcome outcome =
          is_first_ ? TRY(source_.reader_.Read(consumer)) : ReadOutcome::kExhausted;
      if (outcome != ReadOutcome::kExhausted) return outcome;
      return source_.is_bounded_ ? outcome : ReadOutcome::kWaiting;
    }

   private:
    TableSource& source_;
    bool is_first_;
  };

  // A commit that cannot be followed ends the run, but only after the rows before it are committed.
  Status Poll() {
    Status polled = feed_.Poll();
    if (!FailedWith(polled, ErrorKind::kInvalid)) return polled;
    const std::scoped_lock lock(mutex_);
    end_ = std::move(polled);
    return {};
  }

  Status Confirm(const std::vector<PartitionProgress>& partitions) override {
    const std::scoped_lock lock(mutex_);
    const bool has_committed_all = !feed_.First() && partitions[0].resume == committed_;
    return has_committed_all ? end_ : Status();
  }

  void OnCommitted(const std::vector<PartitionProgress>& partitions) override {
    committed_ = partitions[0].resume;
  }

  TableSourceOptions options_;
  DecodeOptions decode_;
  TableFeed feed_;
  FeedReader reader_;
  bool is_bounded_ = false;
  std::atomic<bool> is_reachable_ = true;
  std::string committed_;
  std::mutex mutex_;
  Status end_;
  std::optional<Periodic> poller_;
};

}  // namespace

Result<std::unique_ptr<Source>> MakeTableSource(const TableSourceOptions& options,
                                                const DecodeOptions& decode, Storage& storage) {
  TRY(RootFor(decode.columns));
  return std::make_unique<TableSource>(options, decode, storage);
}

}  // namespace tailrace::lake
