#pragma once

#include <optional>
#include <span>

#include <tailrace/tailrace.h>

namespace tailrace::builtin {

/// A window, [start, end). `end` is the first field so that windows sort by it.
///
/// Or a slice: the rows that are in the same sliding windows. Its `end` is that of the first of
/// them. Its `start` is the end of the last, and so is not before its `end`.
struct Span {
  Timestamp end;
  Timestamp start;

  static Span Slice(Timestamp first_end, Timestamp last_end) { return {first_end, last_end}; }
  bool IsSlice() const { return start >= end; }
  Timestamp LastEnd() const { return IsSlice() ? start : end; }

  bool operator==(const Span&) const = default;
};
TAILRACE_FIELDS(Span, end, start);

/// A key's windows and slices, each with its partial result. It leaves those as tuples, which a row
/// can be merged into without decoding them. A tuple lasts until the next call.
class OpenWindows : private MapState<Span, tailrace::Values> {
 public:
  explicit OpenWindows(MapState<Span, tailrace::Values> map) : MapState(std::move(map)) {}

  using MapState::Contains;
  using MapState::Remove;

  std::optional<TupleView> Find(const Span& span) const {
    TailraceBytes value{};
    if (!Has(KeyOf(span), value)) return std::nullopt;
    return TupleView(detail::FromAbi(value));
  }
  void Put(const Span& span, TupleView partial) const { WriteTuple(KeyOf(span), partial); }
  /// The bytes of its partial result, to be changed in place. Empty if there is none.
  std::span<char> Edit(const Span& span) const { return MapState::Edit(KeyOf(span)); }

  /// Visits them in order, from the first or from just after `after`, until `visit` returns false.
  /// It may not use any state.
  template <class Visit>
  void ForEach(const std::optional<Span>& after, Visit visit) const {
    Scan(after ? KeyOf(*after) : TailraceBytes{}, [&](TupleView key, TupleView partial) {
      return visit(detail::Whole<Span>::Read(key), partial);
    });
  }

 private:
  TailraceBytes KeyOf(const Span& span) const {
    if (span != written_span_) detail::Whole<Span>::Write(key_, written_span_.emplace(span));
    return detail::ToAbi(key_.View());
  }

  /// Most rows are for the span of the row before.
  mutable std::optional<Span> written_span_;
  mutable TupleWriter key_;
};

}  // namespace tailrace::builtin
