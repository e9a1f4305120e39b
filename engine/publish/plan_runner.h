#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "engine/checkpoint/checkpoint_log.h"

namespace tailrace {

/// Takes one sink's committed rows to its destination, exactly once, by one numbered plan at a
/// time. It has no thread of its own. After any error, call Step again: it goes on where it
/// stopped.
class PlanRunner {
 public:
  struct Backlog {
    std::optional<int64_t> oldest_batch;
    uint64_t bytes = 0;
    /// When the oldest was committed.
    Micros since = kNever;
  };

  PlanRunner(const CheckpointLog& log, Destination& destination, std::string pipeline,
             std::string sink, size_t memory_bytes, ResumePoint resumed = {});

  /// Queues the sink's rows of a commit, if it has any. Commits come in order. Thread-safe.
  void Enqueue(const Commit& commit);
  /// Thread-safe.
  Backlog GetBacklog() const;

  /// Whether Step has work that should not wait for the destination's interval.
  bool HasUnfinishedWork() const { return !has_fenced_ || plan_.has_value() || needs_upkeep_; }
  void AskForUpkeep() { needs_upkeep_ = true; }
  uint64_t Compactions() const { return compactions_; }
  /// Publishes one plan, of rows or of a compaction that is due after them. At first it finishes an
  /// earlier owner's plan instead, and shuts that owner out. Errors: kFenced, and those of storage
  /// and destination.
  Status Step();

  /// The last batch of a sink that a finished plan has published, or -1. Changes nothing.
  static Result<int64_t> PublishedThrough(const CheckpointLog& log, const std::string& sink);

 private:
  struct Piece {
    int64_t batch;
    std::string commit;
    FileRef rows;
    std::optional<FileRef> offsets;
    Micros time;
  };

  Status TakeOver();
  Result<Plan> Draft(const std::vector<Piece>& pieces);
  Result<std::optional<Plan>> DraftUpkeep();
  Status BeginDraft();
  Result<Marker> MarkerAt(const Piece& piece) const;
  Status Execute(const Plan& plan);
  Status Finish(const Plan& plan);
  Status DeleteLeftovers();
  Status DeleteIn(const std::string& folder,
                  const std::function<bool(const std::string&)>& is_leftover);
  std::vector<Piece> NextPieces() const;

  const CheckpointLog& log_;
  Destination& destination_;
  std::string pipeline_;
  std::string sink_;
  Staging staging_;
  ResumePoint resumed_;

  mutable std::mutex mutex_;
  std::deque<Piece> pending_;
  uint64_t pending_bytes_ = 0;

  bool has_fenced_ = false;
  bool needs_upkeep_ = false;
  uint64_t compactions_ = 0;
  Marker last_marker_;
  int64_t last_number_ = 0;
  int64_t published_through_ = -1;
  int64_t drafts_ = 0;
  /// Drafted, perhaps written, and not yet finished.
  std::optional<Plan> plan_;
};

}  // namespace tailrace
