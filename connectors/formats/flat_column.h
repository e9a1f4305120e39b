#pragma once

#include <cstdint>
#include <string_view>

#include "connectors/formats/json_scan.h"
#include "connectors/formats/members.h"

namespace tailrace {

/// Stores an integer that needs no conversion. Returns false if the column has another type, or the
/// value is out of its range.
bool SetInteger(int64_t integer, const Member& member, TupleWriter& tuple, size_t field);

/// Puts the simple JSON values of one key into a row.
class FlatColumn {
 public:
  /// `member` must outlive it.
  explicit FlatColumn(const Member& member);

  std::string_view Key() const { return member_->key; }

  /// `text` is a valid value, with its quotes, and eight readable bytes follow it. Returns false if
  /// the column cannot take it.
  [[gnu::always_inline]] bool Set(FlatKind kind, std::string_view text, TupleWriter& row) const {
    if (kind == usual_kind_) [[likely]] {
      if (kind == FlatKind::kString) {
        row.SetText(field_, {text.begin() + 1, text.end() - 1});
        return true;
      }
      if (text.size() <= kMostQuickDigits && text.front() != '-') {
        if (const uint64_t count = ValueOfDigits(text); count <= most_) {
          row.SetInt(field_, static_cast<int64_t>(count * factor_));
          return true;
        }
      }
    }
    return Convert(kind, text, row);
  }

 private:
  static constexpr size_t kMostQuickDigits = 16;

  // The value of the first `count` of eight readable bytes, which are digits. Each step joins
  // neighbours: into pairs, fours, and all eight.
  static uint64_t ValueOfUpToEight(const char* digits, size_t count) {
    uint64_t word = (LoadBytes<uint64_t>(digits) << (64 - (8 * count))) & 0x0F0F0F0F0F0F0F0FU;
    word = ((word * ((10 << 8) + 1)) >> 8) & 0x00FF00FF00FF00FFU;
    word = ((word * ((100 << 16) + 1)) >> 16) & 0x0000FFFF0000FFFFU;
    return (word * ((uint64_t{10'000} << 32) + 1)) >> 32;
  }
  static uint64_t ValueOfDigits(std::string_view digits) {
    if (digits.size() <= 8) return ValueOfUpToEight(digits.begin(), digits.size());
    return (ValueOfUpToEight(digits.begin(), digits.size() - 8) * 100'000'000) +
           ValueOfUpToEight(digits.end() - 8, 8);
  }

  bool Convert(FlatKind kind, std::string_view text, TupleWriter& row) const;

  const Member* member_;
  size_t field_;
  /// The kind of value that it stores as it is: a string, an integer, or none.
  FlatKind usual_kind_ = FlatKind::kNone;
  /// An integer up to `most_` is in the column's range, once it is multiplied by `factor_`.
  uint64_t most_ = INT64_MAX;
  uint64_t factor_ = 1;
};

}  // namespace tailrace
