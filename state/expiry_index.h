#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "state/due_queue.h"
#include "state/key_codec.h"

namespace tailrace {

/// A reminder to check at `time` whether a value, a list's element or a map's entry has expired.
struct Expiry {
  Micros time;
  StoredPrefix prefix;
  std::string_view subkey;

  /// `i64 time | u32 size | stored key`, little-endian.
  void AppendTo(ByteBuffer& out) const;
  /// Decodes the first expiry of `encoded` and advances past it. The result points into those
  /// bytes.
  static Expiry Take(std::string_view& encoded);
};

/// Tells the TTL sweep, in time order, which state may have expired. Not thread-safe.
///
/// An entry of the queue is a run: a sorted list of expiries. The expiries of value variables are
/// buffered, and then sealed into runs of neighbouring keys that expire in the same second. That
/// halves the writes for keys that are seen only once, and lets the sweep find a run's values in a
/// few blocks of the store.
///
/// A sealed run is not rewritten when one of its expiries is dropped. So the sweep must check each
/// expiry against the stored value before it removes anything.
///
/// An expiry with a subkey is a run of its own, and Drop erases it at once. Otherwise a busy list
/// or map would leave very many stale expiries behind.
class ExpiryIndex {
 public:
  explicit ExpiryIndex(DueQueue queue) : queue_(std::move(queue)) {}

  void Add(const Expiry& expiry) { Update(true, expiry); }
  void Drop(const Expiry& expiry) { Update(false, expiry); }

  /// A lower bound on the time of every expiry, or kNever if there are none.
  Micros NextTime() { return std::min(queue_.NextTime(), earliest_unsealed_); }
  /// Removes the earliest run and returns its encoded expiries. Some of them may be later than
  /// NextTime was. If the earliest expiry is still buffered, this only seals the buffers and
  /// returns nothing, and the caller asks NextTime again.
  std::string TakeRun();

  /// Seals the buffers. Call it at each batch's end, so that no one call has many to sort.
  void Seal();
  /// These three work like KeyCache's methods of the same names.
  void WriteBack(ByteBuffer& changes);
  void Release() { queue_.Release(); }
  size_t UnstoredBytes() const { return queue_.UnstoredBytes() + unsealed_bytes_; }

 private:
  void Update(bool is_added, const Expiry& expiry);
  void SealGroup(uint8_t group, std::string_view updates);

  DueQueue queue_;
  /// The buffered updates, by key group. Each is a byte, true to add and false to drop, followed by
  /// an expiry.
  std::array<ByteBuffer, kKeyGroups> unsealed_;
  size_t unsealed_bytes_ = 0;
  Micros earliest_unsealed_ = kNever;
};

}  // namespace tailrace
