#pragma once

#include <optional>

#include "common/ports/rejection.h"

namespace tailrace {

/// Writes rows to a schema that is given, without anything in front that names it. Thread-safe.
class RecordEncoder {
 public:
  virtual ~RecordEncoder() = default;
  /// Returns why the schema cannot hold the row. What was appended is then of no use.
  virtual std::optional<Rejection> Append(TupleView row, ByteBuffer& out) const = 0;
};

}  // namespace tailrace
