#pragma once

#include <string>
#include <vector>

#include "connectors/formats/format_options.h"

namespace tailrace {

/// A name to look for in a record: a value to decode, or a step on the path to some.
struct Member {
  std::string key;
  /// Null for a step.
  const Type* type = nullptr;
  size_t field = 0;
  TimeSpelling time;
  /// For messages: the column, and the fields within it.
  std::string label;
  /// What follows a step; a struct's fields; a list's element; a map's key and value.
  std::vector<Member> members;
  const std::vector<ColumnOptions>* declared_fields = nullptr;
};

/// The names at the top of a record. They point into `columns`. Errors: kInvalid.
Result<std::vector<Member>> MembersFor(const std::vector<ColumnOptions>& columns,
                                       const std::string& prefix = "");

/// Of a map's keys and values in turn. A null key is not distinct.
bool HasDistinctKeys(TupleView pairs, const Type& type);

/// Makes `Time Hour` and `time_hour` alike.
std::string LooseName(std::string_view name);

}  // namespace tailrace
