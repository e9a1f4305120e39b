#pragma once

// SQL's rules for types. What does not fit throws HandlerError.

#include "handlers/sql/datum.h"

namespace tailrace::sql {

bool IsNumber(const ColumnType& type);
/// With all 38 digits.
ColumnType DecimalType(int scale);
/// The type that holds the values of both.
ColumnType CommonType(const ColumnType& a, const ColumnType& b);

inline bool IsList(const ColumnType& type) { return type.Name().starts_with("list<"); }
inline bool IsMap(const ColumnType& type) { return type.Name().starts_with("map<"); }
/// A struct's fields, a list's element, or a map's key and value. Only fields have names.
Layout ChildrenOf(const ColumnType& nested);

}  // namespace tailrace::sql
