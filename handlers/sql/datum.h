#pragma once

#include <bit>
#include <cmath>
#include <compare>

#include <tailrace/tailrace.h>

namespace tailrace::sql {

using Kind = ColumnType::Kind;

/// Whether a tuple holds such a value in its slot, and not as bytes.
constexpr bool FillsSlot(Kind kind) {
  return kind <= Kind::kReal || kind == Kind::kDate || kind == Kind::kTimestamp;
}

/// One value, in the form that a tuple's field has. It owns no bytes, and does not know its type.
class Datum {
 public:
  Datum() = default;
  explicit Datum(int64_t slot) : data_(""), slot_(slot) {}
  explicit Datum(bool truth) : Datum(int64_t{truth ? 1 : 0}) {}
  explicit Datum(double real) : Datum(std::bit_cast<int64_t>(real)) {}
  explicit Datum(Timestamp time) : Datum(time.time_since_epoch().count()) {}
  explicit Datum(std::string_view bytes)
      : data_(bytes.empty() ? "" : bytes.begin()), slot_(std::ssize(bytes)) {}
  explicit Datum(const char*) = delete;

  /// It points to `unscaled`.
  static Datum OfDecimal(const Int128& unscaled) {
    return Datum(std::string_view(reinterpret_cast<const char*>(&unscaled), sizeof unscaled));
  }
  static Datum Read(TupleView tuple, size_t field, Kind kind) {
    if (tuple.IsNull(field)) return {};
    return FillsSlot(kind) ? Datum(tuple.Int(field)) : Datum(tuple.Text(field));
  }
  void Write(TupleWriter& tuple, size_t field, Kind kind) const {
    if (IsNull()) return;
    FillsSlot(kind) ? tuple.SetInt(field, slot_) : tuple.SetText(field, Text());
  }

  bool IsNull() const { return data_ == nullptr; }
  /// False for a null.
  bool IsTrue() const { return slot_ != 0; }
  int64_t Int() const { return slot_; }
  double Real() const { return std::bit_cast<double>(slot_); }
  Timestamp Time() const { return Timestamp(Duration(slot_)); }
  std::string_view Text() const { return {data_, static_cast<size_t>(slot_)}; }
  Int128 Unscaled() const { return LoadBytes<Int128>(data_); }
  TupleView Nested() const { return TupleView(Text()); }

 private:
  const char* data_ = nullptr;
  int64_t slot_ = 0;
};

/// Of two values of one type, neither null. NaN equals itself, and is above all other numbers.
inline std::strong_ordering Compare(Kind kind, Datum a, Datum b) {
  if (kind == Kind::kDecimal) return a.Unscaled() <=> b.Unscaled();
  if (kind != Kind::kReal) return FillsSlot(kind) ? a.Int() <=> b.Int() : a.Text() <=> b.Text();
  if (a.Real() < b.Real()) return std::strong_ordering::less;
  if (a.Real() > b.Real()) return std::strong_ordering::greater;
  return std::isnan(a.Real()) <=> std::isnan(b.Real());
}

}  // namespace tailrace::sql
