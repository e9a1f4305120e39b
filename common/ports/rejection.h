#pragma once

#include <optional>
#include <string>

#include "common/row/tuple.h"

namespace tailrace {

/// Why a record cannot become a row, or why a sink can never take a row.
struct Rejection {
  /// Empty when the whole record or row is at fault.
  std::string field;
  std::string reason;
  /// The record stops the run even if `.rejected` is read. The reason then ends with the remedy.
  bool is_fatal = false;
};

/// A row on its way to a sink.
struct SinkRow : TupleView {
  SinkRow(TupleView row, bool deletes = false) : TupleView(row), is_tombstone(deletes) {}

  /// It deletes its key, in a sink that has keys. Other sinks take it as any row.
  bool is_tombstone;
};

/// What every sink says of a row before the row is handed to it.
class SinkLimits {
 public:
  virtual ~SinkLimits() = default;
  /// Empty unless the row could never be delivered. Thread-safe.
  virtual std::optional<Rejection> Judge(SinkRow /*row*/) const { return std::nullopt; }
};

}  // namespace tailrace
