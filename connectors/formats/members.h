#pragma once

#include <string>
#include <vector>

#include "connectors/formats/format_options.h"

namespace tailrace {

/// A key to look for in a record. It is either a value to decode, or an object on the path to such
/// values.
struct Member {
  std::string key;
  /// Null for an object that is only on the path to other members.
  const Type* type = nullptr;
  size_t field = 0;
  TimeSpelling time;
  /// For messages: the column, and the fields within it.
  std::string label;
  /// The members within it: the next keys of a path, a struct's fields, a list's element, or a
  /// map's key and value.
  std::vector<Member> members;
  const std::vector<ColumnOptions>* declared_fields = nullptr;
  std::optional<ConnectSpelling> connect;
};

/// The members at the top of a record. They point into `columns`. Errors: kInvalid.
Result<std::vector<Member>> MembersFor(const std::vector<ColumnOptions>& columns,
                                       const std::string& prefix = "");

/// `pairs` holds a map's keys and values in turn. Returns false if a key repeats, or is null.
bool HasDistinctKeys(TupleView pairs, const Type& type);

/// Makes `Time Hour` and `time_hour` alike.
std::string LooseName(std::string_view name);

}  // namespace tailrace
