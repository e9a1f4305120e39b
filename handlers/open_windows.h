#pragma once

#include "handlers/tuple_state.h"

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

/// A key's windows and slices, each with its partial result.
using OpenWindows = TupleMap<Span>;

}  // namespace tailrace::builtin
