#pragma once

#include <set>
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
  /// As ColumnOptions::is_learned. The alternatives have the same key, and are tried in turn.
  bool is_strict = false;
  std::vector<Member> alternatives;
  /// Its key is several names of a path with their dots. It counts only if the path leads nowhere.
  bool is_fallback = false;
  /// Whether a key within it that no member has is a field that the source passes over.
  bool is_watched = true;
  /// Such keys that have been dealt with.
  mutable std::set<std::string, std::less<>> passed_over;

  /// Null if it has none.
  const Member* Find(std::string_view name) const;
  /// Whether it is on a path that picks elements of a list.
  bool PicksElements() const;
  /// Also within its members.
  void StopWatching();
};

/// The members at the top of a record. They point into `columns`. Errors: kInvalid.
Result<std::vector<Member>> MembersFor(const std::vector<ColumnOptions>& columns,
                                       const std::string& prefix = "");

/// The same, within one member. If the only column has no path, that member is the column.
Result<Member> RootFor(const std::vector<ColumnOptions>& columns, bool is_change_event = false);

/// Those of `fields`, at any depth, that `parent` has no member for.
Schema UnreadAmong(const Schema& fields, const Member& parent);
/// The paths to the outermost of those.
std::vector<std::string> PathsOfUnread(const Schema& fields, const Member& parent);

/// `pairs` holds a map's keys and values in turn. Returns false if a key repeats, or is null.
bool HasDistinctKeys(TupleView pairs, const Type& type);

/// Makes `Time Hour` and `time_hour` alike.
std::string LooseName(std::string_view name);

}  // namespace tailrace
