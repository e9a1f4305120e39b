#pragma once

// The flat encoding of rows and state values. It is stored in checkpoints and crosses the handler
// ABI, so it never changes. The SDK ships this file: it needs C++20 and the standard library only.
//
//   u32 count | count slots of 8 bytes | count presence bits | heap          (little-endian)
//
// bool, integers, date and timestamp fill a slot as int64; float and double as double. For all
// else the slot holds a u32 offset from the tuple's start and a u32 size: text and binary as they
// are, a decimal as 16 bytes unscaled, a struct or list as a tuple, a map as a tuple of keys and
// values in turn.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

namespace tailrace {

static_assert(std::endian::native == std::endian::little);

__extension__ using Int128 = __int128;

template <class T>
T LoadBytes(const char* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <size_t kSize>
[[gnu::always_inline]] inline void CopyBothEnds(std::string_view from, char* to) {
  std::memcpy(to, from.begin(), kSize);
  std::memcpy(to + from.size() - kSize, from.end() - kSize, kSize);
}

/// memcpy, without the call for up to 64 bytes.
[[gnu::always_inline]] inline void CopyBytes(std::string_view from, char* to) {
  // Hides which objects these are, or GCC warns of the branches that are too wide for a small one.
  const char* start = from.data();
  asm("" : "+r"(start), "+r"(to));
  from = {start, from.size()};
  if (from.size() > 64) {
    std::memcpy(to, from.data(), from.size());
  } else if (from.size() > 32) {
    CopyBothEnds<32>(from, to);
  } else if (from.size() >= 16) {
    CopyBothEnds<16>(from, to);
  } else if (from.size() >= 8) {
    CopyBothEnds<8>(from, to);
  } else if (from.size() >= 4) {
    CopyBothEnds<4>(from, to);
  } else if (from.size() >= 2) {
    CopyBothEnds<2>(from, to);
  } else if (!from.empty()) {
    *to = from.front();
  }
}

/// A growing run of bytes whose appends inline and leave new space uninitialised.
class ByteBuffer {
 public:
  ByteBuffer() = default;
  ByteBuffer(ByteBuffer&& other) noexcept { *this = std::move(other); }
  ByteBuffer& operator=(ByteBuffer&& other) noexcept {
    data_ = std::move(other.data_);
    size_ = std::exchange(other.size_, 0);
    capacity_ = std::exchange(other.capacity_, 0);
    return *this;
  }

  /// Adds `count` bytes and returns where they start.
  [[gnu::always_inline]] char* Extend(size_t count) {
    if (size_ + count > capacity_) [[unlikely]]
      Grow(count);
    size_ += count;
    return data_.get() + size_ - count;
  }
  [[gnu::always_inline]] void Append(std::string_view bytes) {
    CopyBytes(bytes, Extend(bytes.size()));
  }
  void Append(char byte) { *Extend(1) = byte; }
  template <class T>
  void AppendRaw(const T& value) {
    std::memcpy(Extend(sizeof value), &value, sizeof value);
  }
  [[gnu::noinline]] void Reserve(size_t capacity) {
    if (capacity <= capacity_) return;
    auto grown = std::make_unique_for_overwrite<char[]>(capacity);
    if (size_ > 0) std::memcpy(grown.get(), data_.get(), size_);
    data_ = std::move(grown);
    capacity_ = capacity;
  }
  void Truncate(size_t size) { size_ = size; }
  void Clear() { size_ = 0; }

  char* Data() { return data_.get(); }
  size_t Size() const { return size_; }
  size_t Capacity() const { return capacity_; }
  bool Empty() const { return size_ == 0; }
  std::string_view View() const { return {data_.get(), size_}; }

 private:
  [[gnu::noinline]] void Grow(size_t count) {
    Reserve(std::max({size_ + count, 2 * capacity_, size_t{64}}));
  }

  std::unique_ptr<char[]> data_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

/// Reads a tuple that someone else owns. The caller knows the fields' types.
class TupleView {
 public:
  TupleView() = default;
  explicit TupleView(std::string_view bytes) : bytes_(bytes) {}

  size_t Count() const { return LoadBytes<uint32_t>(&bytes_.front()); }
  bool IsNull(size_t field) const { return ((Slot(Count())[field / 8] >> (field % 8)) & 1) == 0; }
  int64_t Int(size_t field) const { return LoadBytes<int64_t>(Slot(field)); }
  double Real(size_t field) const { return LoadBytes<double>(Slot(field)); }
  std::string_view Text(size_t field) const {
    return {bytes_.data() + LoadBytes<uint32_t>(Slot(field)), LoadBytes<uint32_t>(Slot(field) + 4)};
  }
  Int128 Unscaled(size_t field) const { return LoadBytes<Int128>(&Text(field).front()); }
  TupleView Nested(size_t field) const { return TupleView(Text(field)); }
  std::string_view Encoded() const { return bytes_; }
  /// The bytes of all fields that do not fill a slot.
  std::string_view Heap() const { return {Slot(Count()) + ((Count() + 7) / 8), bytes_.end()}; }

 private:
  const char* Slot(size_t field) const { return bytes_.data() + 4 + (8 * field); }

  std::string_view bytes_;
};

/// Builds one tuple at a time in a reused buffer. Fields may be set in any order.
class TupleWriter {
 public:
  /// Starts a tuple of `count` nulls.
  void Reset(size_t count) {
    const size_t fixed_size = 4 + (8 * count) + ((count + 7) / 8);
    // Clearing a constant size takes no call.
    constexpr size_t kUsualSize = 64;
    count_ = count;
    buffer_.Clear();
    char* start = buffer_.Extend(std::max(fixed_size, kUsualSize));
    std::memset(start, 0, kUsualSize);
    if (fixed_size > kUsualSize) std::memset(start, 0, fixed_size);
    buffer_.Truncate(fixed_size);
    const auto stored_count = static_cast<uint32_t>(count);
    std::memcpy(start, &stored_count, sizeof stored_count);
  }
  /// Starts with a copy of another tuple, and returns that.
  TupleView Assign(TupleView from) {
    count_ = from.Count();
    buffer_.Clear();
    buffer_.Append(from.Encoded());
    return View();
  }
  void SetInt(size_t field, int64_t value) {
    std::memcpy(Slot(field), &value, sizeof value);
    char& presence = Slot(count_)[field / 8];
    presence = static_cast<char>(presence | (1 << (field % 8)));
  }
  void SetReal(size_t field, double value) { SetInt(field, std::bit_cast<int64_t>(value)); }
  /// `bytes` must not point into this writer.
  void SetText(size_t field, std::string_view bytes) {
    SetInt(field, static_cast<int64_t>(buffer_.Size() | (bytes.size() << 32)));
    buffer_.Append(bytes);
  }
  void SetUnscaled(size_t field, Int128 value) {
    SetText(field, {reinterpret_cast<const char*>(&value), sizeof value});
  }
  void SetNested(size_t field, TupleView nested) { SetText(field, nested.Encoded()); }
  /// Sets the last fields to all those of another tuple. `in_heap` lists those of its fields that
  /// do not fill a slot.
  void SetLast(TupleView from, std::span<const uint32_t> in_heap) {
    const size_t count = from.Count();
    const size_t first = count_ - count;
    const std::string_view heap = from.Heap();
    // A slot's offset is its low half.
    const auto moved = static_cast<int64_t>(buffer_.Size() + heap.size() - from.Encoded().size());
    buffer_.Append(heap);
    CopyBytes(from.Encoded().substr(4, 8 * count), Slot(first));
    for (const uint32_t field : in_heap) {
      const int64_t slot = from.IsNull(field) ? 0 : from.Int(field) + moved;
      std::memcpy(Slot(first + field), &slot, sizeof slot);
    }
    char* const presence = Slot(count_) + (first / 8);
    for (size_t byte = 0; 8 * byte < count; ++byte) {
      const unsigned bits = static_cast<uint8_t>(from.Encoded()[4 + (8 * count) + byte])
                            << (first % 8);
      presence[byte] = static_cast<char>(presence[byte] | bits);
      if (bits > 0xFF) presence[byte + 1] = static_cast<char>(bits >> 8);
    }
  }

  /// Valid until the next change.
  TupleView View() const { return TupleView(buffer_.View()); }

 private:
  char* Slot(size_t field) { return buffer_.Data() + 4 + (8 * field); }

  ByteBuffer buffer_;
  size_t count_ = 0;
};

}  // namespace tailrace
