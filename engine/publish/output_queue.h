#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "engine/checkpoint/checkpoint_log.h"

namespace tailrace {

/// One batch's rows for a sink.
struct BatchOutput {
  BatchId batch;
  std::string commit;
  FileRef rows;
  std::optional<FileRef> offsets;
  Micros time;
  /// The rows' size before compression.
  uint64_t bytes;
  /// It has the rows' columns.
  std::optional<FileRef> operators;
  /// When the first row reached the sink, if that is known, and otherwise `time`.
  Micros oldest_row;
};

struct Backlog {
  std::optional<BatchId> oldest_batch;
  uint64_t bytes = 0;
  /// When the oldest was committed.
  Micros since = kNever;
  Micros oldest_row = kNever;
};

/// One shard's committed rows of one sink that the destination does not have yet. Thread-safe.
class OutputQueue {
 public:
  /// The log must outlive it.
  OutputQueue(const CheckpointLog& log, std::string sink) : log_(log), sink_(std::move(sink)) {}

  const CheckpointLog& Log() const { return log_; }

  /// Queues the sink's rows of a commit, if it has any. Commits come in order.
  void Enqueue(const Commit& commit, Micros oldest_row = kNever);
  /// All commits up to `batch` have been offered to Enqueue, or need not be.
  void NoteSeen(BatchId batch);
  bool HasSeen(BatchId batch) const;
  /// Whether no row of a batch up to this one is still to be published.
  bool IsPast(BatchId batch) const;
  Backlog GetBacklog() const;
  /// Counted from the oldest.
  std::optional<BatchOutput> OutputAt(size_t index) const;

  /// Returns whether that takes any from the queue.
  bool NotePublished(BatchId through);
  BatchId PublishedThrough() const;

  /// For the shard's owner: what is published, and what attempts that never committed left behind.
  Status DeleteLeftovers() const;

 private:
  bool IsLeftover(const std::string& name) const;

  const CheckpointLog& log_;
  std::string sink_;
  mutable std::mutex mutex_;
  std::deque<BatchOutput> pending_;
  uint64_t pending_bytes_ = 0;
  BatchId seen_through_ = kNoBatch;
  BatchId published_through_ = kNoBatch;
};

/// The commits up to `head` that have rows for a sink, after those that are known to be published.
/// Those that were rolled back are left out.
Result<std::vector<Commit>> UnpublishedCommits(const CheckpointLog& log,
                                               const std::optional<Commit>& head,
                                               const std::string& sink, BatchId published_through);

/// Deletes some of a sink's files in one of the checkpoint's folders, as long as the shard is ours.
Status DeleteSinkFiles(const CheckpointLog& log, const std::string& folder, const std::string& sink,
                       const std::function<bool(const std::string& name)>& is_leftover);

}  // namespace tailrace
