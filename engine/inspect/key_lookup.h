#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "engine/checkpoint/checkpoint_log.h"
#include "state/store.h"

namespace tailrace {

/// Reads one key's state in a running pipeline, as of its last committed batch. Thread-safe.
///
/// The store may lag, so a lookup also reads the changelogs that the store lacks. That can be slow,
/// so the store is kept up to date for a while after each lookup.
class KeyLookup {
 public:
  /// The references must last until Close.
  struct Parts {
    const Store& store;
    const CheckpointLog& log;
    Topology topology;
  };

  /// The store must hold `batch`.
  void Open(Parts parts, BatchId batch);
  void Close();

  /// Whether each batch should be written back.
  bool IsInUse() const { return SteadyNow() < in_use_until_; }

  /// Holds lookups off while a committed batch is recorded, and goes into the store if it does.
  class Update {
   public:
    Update(KeyLookup& lookup, BatchId batch) : lookup_(lookup), lock_(lookup.committed_mutex_) {
      lookup_.batch_ = batch;
    }
    void NoteStoreCurrent() { lookup_.unstored_.clear(); }
    void NoteUnstored(const FileRef& changelog) { lookup_.unstored_.push_back(changelog); }

   private:
    KeyLookup& lookup_;
    std::scoped_lock<std::mutex> lock_;
  };

  struct Found {
    /// The members of a JSON object: the batch, the rows of each variable, and the timers.
    std::string members;
    bool has_any = false;
  };

  /// `key` has a text for each of the key's columns.
  /// Errors: kInvalid for a wrong operator or key; kFailed while it is not open.
  Result<Found> Find(const std::string& op, const std::vector<std::string>& key);

 private:
  Result<Found> FindIn(const Parts& parts, const std::string& op,
                       const std::vector<std::string>& key);

  /// Held for a whole lookup.
  std::mutex open_mutex_;
  std::optional<Parts> parts_;
  std::atomic<Micros> in_use_until_ = kNoTime;

  std::mutex committed_mutex_;
  BatchId batch_;
  /// The changelogs that the store lacks, oldest first.
  std::vector<FileRef> unstored_;
};

}  // namespace tailrace
