#pragma once

#include "connectors/lake/model/columns.h"

namespace tailrace::lake {

/// Whether a column of the type `from` may become one of `to` while its files stay as they are.
/// These are Iceberg's rules, which are the strictest of the three formats'.
inline bool IsPromotion(const ColumnType& from, const ColumnType& to) {
  if (to.kind == ColumnKind::kInt64) return RowTypeOf({.type = from}).kind == TypeKind::kInt32;
  if (to.kind == ColumnKind::kDouble) return from.kind == ColumnKind::kFloat;
  return to.kind == ColumnKind::kDecimal && from.kind == to.kind && from.scale == to.scale &&
         from.precision < to.precision;
}

}  // namespace tailrace::lake
