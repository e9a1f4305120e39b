#pragma once

#include "common/ports/row_cursor.h"
#include "connectors/formats/decoder.h"
#include "connectors/lake/source/table_feed.h"

namespace tailrace::lake {

/// Delivers the rows of a feed's files as one partition, whose offset counts them.
class FeedReader {
 public:
  /// All must outlive it.
  FeedReader(TableFeed& feed, Storage& storage, const DecodeOptions& decode)
      : feed_(feed), storage_(storage), decode_(decode) {
    partition_.name = kTablePartition;
  }

  /// Returns false, and does nothing, unless `stored` has its partition.
  Result<bool> Restore(const std::vector<PartitionProgress>& stored);
  /// kExhausted means that the feed has no files just now.
  Result<ReadOutcome> Read(RecordConsumer& consumer);
  /// With its position up to date. Nothing may be reading.
  Partition& SavedPartition();

 private:
  Status Open(const DataFile& file);

  TableFeed& feed_;
  Storage& storage_;
  const DecodeOptions& decode_;
  Partition partition_;
  int64_t rows_of_file_ = 0;
  bool is_initial_ = false;
  /// The largest event time among the initial rows that this run has read.
  Micros initial_newest_ = kNoTime;
  bool is_deferred_ = false;
  std::unique_ptr<RowCursor> rows_;
  std::unique_ptr<Decoder> decoder_;
  std::function<std::string(std::string_view)> show_;
};

}  // namespace tailrace::lake
