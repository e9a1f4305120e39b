#pragma once

#include <string>
#include <string_view>

#include "common/ports/source.h"

namespace tailrace {

/// The topic of a shuffle, with a partition for each shard. As a source it reads this shard's
/// partition, and removes the records whose offsets have been committed. Only a Record's `raw`
/// counts, and not its row.
class ShuffleTopic : public Source {
 public:
  /// After Connect, and before all that follows. Creates the topic if it is absent.
  virtual Status Open(const std::string& name) = 0;
  /// Fails if Open would. Returns whether the topic is there, and changes nothing.
  virtual Result<bool> TryOpen(const std::string& name) = 0;
  virtual const std::string& Name() const = 0;

  /// One thread calls these two. Records for a shard arrive in order, and all have arrived once
  /// Flush succeeds. After an error, any of them may be missing.
  virtual Status Send(int shard, std::string_view record) = 0;
  virtual Status Flush() = 0;

  /// Whether some shard has too much left to read. Thread-safe.
  virtual bool IsBacklogged() const = 0;
};

}  // namespace tailrace
