#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "state/due_queue.h"
#include "state/key_codec.h"

namespace tailrace {

/// "Look at this value, element or entry then."
struct Expiry {
  Micros time;
  StoredPrefix prefix;
  std::string_view subkey;

  /// `i64 time | u32 size | stored key`, little-endian.
  void AppendTo(ByteBuffer& out) const;
  /// Removes the first from `encoded`, and points into it.
  static Expiry Take(std::string_view& encoded);
};

/// When to look at what may have expired.
///
/// Single values that expire within the same second share entries of the queue, in runs of
/// neighbouring keys. That halves the writes for keys that come once, and a sweep finds a run's
/// values in a few blocks of the store. An expiry that is dropped after its run has been sealed
/// stays in it, so the reader must check each against its value. One with a subkey is a run of its
/// own and leaves when dropped, since a busy list would leave very many behind.
class ExpiryIndex {
 public:
  explicit ExpiryIndex(DueQueue queue) : queue_(std::move(queue)) {}

  void Add(const Expiry& expiry) { Note(true, expiry); }
  void Drop(const Expiry& expiry) { Note(false, expiry); }

  /// Nothing is earlier. kNever when it is empty.
  Micros NextTime() { return std::min(queue_.NextTime(), earliest_unsealed_); }
  /// Removes the run with that time, and returns its expiries. Some may be later, and there may be
  /// none.
  std::string TakeRun();

  /// As KeyCache's.
  void Freeze(ByteBuffer& changes);
  void Release() { queue_.Release(); }
  size_t DirtyBytes() const { return queue_.DirtyBytes() + unsealed_bytes_; }

 private:
  void Note(bool is_added, const Expiry& expiry);
  void Seal();
  void SealGroup(uint8_t group, std::string_view notes);

  DueQueue queue_;
  /// By key group. Each note is whether it adds, then an expiry.
  std::array<ByteBuffer, kKeyGroups> unsealed_;
  size_t unsealed_bytes_ = 0;
  Micros earliest_unsealed_ = kNever;
};

}  // namespace tailrace
