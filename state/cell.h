#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <utility>

#include "common/row/tuple.h"

namespace tailrace {

/// A byte string that holds up to `kInlineSize` bytes inline, and allocates only for more. Its
/// overhead is four bytes.
template <size_t kInlineSize>
class InlineBytes {
 public:
  InlineBytes() = default;
  explicit InlineBytes(std::string_view bytes) { CopyBytes(bytes, Replace(bytes.size())); }
  explicit InlineBytes(const InlineBytes& other) : bytes_(other.bytes_) {
    if (other.size_ > kInlineSize) CopyBytes(other.View(), Replace(other.size_));
    size_ = other.size_;
  }
  InlineBytes(InlineBytes&& other) noexcept
      : size_(std::exchange(other.size_, 0)), bytes_(other.bytes_) {}
  InlineBytes& operator=(InlineBytes&& other) noexcept {
    Free();
    size_ = std::exchange(other.size_, 0);
    bytes_ = other.bytes_;
    return *this;
  }
  ~InlineBytes() { Free(); }

  /// Drops the content, and returns `size` bytes to fill.
  char* Replace(size_t size) {
    Free();
    size_ = static_cast<uint32_t>(size);
    if (size <= kInlineSize) return bytes_.data();
    char* heap = new char[size];
    std::memcpy(bytes_.data(), static_cast<const void*>(&heap), sizeof heap);
    return heap;
  }

  std::string_view View() const { return {size_ <= kInlineSize ? bytes_.data() : Heap(), size_}; }
  std::span<char> Bytes() { return {size_ <= kInlineSize ? bytes_.data() : Heap(), size_}; }
  size_t HeapBytes() const { return size_ <= kInlineSize ? 0 : size_; }

 private:
  char* Heap() const {
    char* heap = nullptr;
    std::memcpy(static_cast<void*>(&heap), bytes_.data(), sizeof heap);
    return heap;
  }
  void Free() {
    if (size_ > kInlineSize) delete[] Heap();
  }

  uint32_t size_ = 0;
  /// The bytes themselves if they fit, and otherwise a pointer to them.
  std::array<char, kInlineSize> bytes_{};
};

/// The cached copy of one entry of the state.
struct Cell {
  /// How far its last change has come.
  enum class Progress : uint8_t { kDirty, kLogged, kStored };

  InlineBytes<32> value;
  /// False until the cell has been read from the store or written. Until then, `present` means
  /// nothing.
  bool known = false;
  bool present = false;
  Progress progress = Progress::kStored;
  /// Whether the entry may have existed when the open batch began. If not, removing it needs no
  /// delete in the changelog.
  bool maybe_logged : 1 = true;
  /// Whether the store may hold the entry, or is about to. If not, removing it needs no delete in
  /// the store.
  bool maybe_stored : 1 = true;

  /// For a cell that is not known yet.
  void NoteAbsent() {
    known = true;
    maybe_logged = maybe_stored = false;
  }
  /// It is absent, and neither the changelog nor the store need be told so.
  bool LeavesNoTrace() const { return !present && !maybe_logged && !maybe_stored; }
  bool IsUnstored() const { return progress != Progress::kStored; }
  std::string_view View() const { return value.View(); }
  size_t HeapBytes() const { return value.HeapBytes(); }
};

/// Always inlined, or the compiler drops the call as having no effect.
[[gnu::always_inline]] inline void PrefetchBytes(const void* start, size_t size) {
  constexpr size_t kCacheLine = 64;
  const char* bytes = static_cast<const char*>(start);
  for (size_t at = 0; at < size; at += kCacheLine) __builtin_prefetch(bytes + at);
  __builtin_prefetch(bytes + size - 1);
}

}  // namespace tailrace
