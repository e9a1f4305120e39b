#include "engine/testing/memory_connectors.h"

namespace tailrace {
namespace {

class MemorySource : public Source {
 public:
  explicit MemorySource(const TestDriver::Log& log) : log_(log) {}

  std::string Identity() const override { return "memory"; }
  std::string Describe(const Partition& partition, int64_t position) const override {
    return fmt::format("partition {}, offset {}", partition.name, position);
  }
  Status Connect() override { return {}; }

  Result<std::vector<std::unique_ptr<SourceReader>>> Start(SourceStart start) override {
    start_ = std::move(start);
    start_.partitions.resize(log_.partitions.size());
    for (const PartitionProgress& stored : start_.partitions) {
      partitions_.push_back({stored});
      partitions_.back().name = std::to_string(partitions_.size() - 1);
    }
    std::vector<std::unique_ptr<SourceReader>> readers;
    readers.reserve(start_.readers);
    for (size_t i = 0; i < start_.readers; ++i)
      readers.push_back(std::make_unique<Reader>(*this, i));
    return readers;
  }

  std::vector<Partition*> Partitions() override {
    std::vector<Partition*> all;
    for (size_t id = 0; id < partitions_.size(); ++id) {
      partitions_[id].phase = HasMore(id) ? PartitionPhase::kBehind : PartitionPhase::kCaughtUp;
      partitions_[id].newest_time = std::max(partitions_[id].newest_time, log_.newest_time);
      all.push_back(&partitions_[id]);
    }
    return all;
  }

 private:
  class Reader : public SourceReader {
   public:
    Reader(MemorySource& source, size_t index) : source_(source), index_(index) {}
    Result<ReadOutcome> Read(RecordConsumer& consumer) override {
      return source_.Read(index_, consumer);
    }

   private:
    MemorySource& source_;
    size_t index_;
  };

  bool HasMore(size_t id) const { return partitions_[id].offset < std::ssize(log_.partitions[id]); }

  Result<ReadOutcome> Read(size_t reader, RecordConsumer& consumer) {
    for (size_t id = reader; id < partitions_.size(); id += start_.readers) {
      Partition& partition = partitions_[id];
      while (HasMore(id) && !partition.IsPaused()) {
        const TestDriver::Input& input = log_.partitions[id][partition.offset];
        const Record record{.partition = &partition,
                            .position = partition.offset++,
                            .raw = input.raw,
                            .is_tombstone = input.is_tombstone};
        if (!TRY(input.rejection ? consumer.OnRejected(record, *input.rejection)
                                 : consumer.OnRow(record, TupleView(input.tuple))))
          return ReadOutcome::kMore;
      }
    }
    return start_.bounded ? ReadOutcome::kExhausted : ReadOutcome::kWaiting;
  }

  const TestDriver::Log& log_;
  SourceStart start_;
  std::vector<Partition> partitions_;
};

class MemorySink : public DirectSink {
 public:
  MemorySink(size_t sink, std::vector<TestDriver::Output>& output) : writer_(sink, output) {}
  std::unique_ptr<SinkWriter> NewWriter() override { return std::make_unique<Writer>(writer_); }

 private:
  class Writer : public SinkWriter {
   public:
    Writer(size_t sink, std::vector<TestDriver::Output>& output) : sink_(sink), output_(output) {}
    Status Write(SinkRow row) override {
      output_.push_back({sink_, std::string(row.Encoded())});
      return {};
    }

   private:
    size_t sink_;
    std::vector<TestDriver::Output>& output_;
  };

  Writer writer_;
};

}  // namespace

std::unique_ptr<Source> MakeMemorySource(const TestDriver::Log& log) {
  return std::make_unique<MemorySource>(log);
}

std::unique_ptr<DirectSink> MakeMemorySink(size_t sink, std::vector<TestDriver::Output>& output) {
  return std::make_unique<MemorySink>(sink, output);
}

}  // namespace tailrace
