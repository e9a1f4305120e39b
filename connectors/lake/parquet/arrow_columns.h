#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include <arrow/type_fwd.h>

#include "common/row/schema.h"
#include "connectors/lake/model/columns.h"

namespace tailrace::lake {

struct RealStats {
  int64_t values = 0;
  bool has_nan = false;
  double min = HUGE_VAL;
  double max = -HUGE_VAL;

  void Add(double value) {
    ++values;
    has_nan |= std::isnan(value);
    // Some readers sort -0.0 before 0.0, so a zero widens the bounds to both.
    min = std::min(min, value == 0 ? -0.0 : value);
    max = std::max(max, value == 0 ? 0.0 : value);
  }
  bool IsBounded() const {
    return values > 0 && !has_nan && std::isfinite(min) && std::isfinite(max);
  }
};

arrow::FieldVector ToArrow(const Columns& columns);

/// Rows have the RowSchemaOf the columns. The floats and doubles outside lists and maps are added
/// to `real_stats`, by their column's id.
arrow::Result<arrow::ArrayVector> ToArrays(std::span<const TupleView> rows, const Columns& columns,
                                           std::map<int, RealStats>& real_stats);

}  // namespace tailrace::lake
