#include "connectors/formats/members.h"

#include <algorithm>
#include <ranges>
#include <span>

#include <fmt/ranges.h>

namespace tailrace {
namespace {

Result<Member> MemberFor(const Type& type, size_t field, const ColumnOptions& column,
                         std::string key, std::string label) {
  Member member{std::move(key), &type, field, column.time, std::move(label)};
  member.connect = column.connect;
  member.is_strict = column.is_learned;
  if (type.kind == TypeKind::kStruct && !column.members.empty()) {
    member.members = TRY(MembersFor(column.members, member.label + "."));
    member.declared_fields = &column.members;
    return member;
  }
  for (size_t i = 0; i < type.children.size(); ++i) {
    const Field& child = type.children[i];
    member.members.push_back(
        TRY(MemberFor(child.type, i, column, child.name, member.label + "." + child.name)));
  }
  return member;
}

// Errors: kInvalid, with the key that another column has as its message.
Status Place(Member leaf, std::span<const std::string> path, std::vector<Member>& level) {
  auto member = std::ranges::find(level, path[0], &Member::key);
  const bool is_taken = member != level.end();
  if (path.size() > 1) {
    if (is_taken && member->type != nullptr) return Invalid("{}", path[0]);
    if (!is_taken) member = level.insert(member, {.key = path[0], .label = path[0]});
    return Place(std::move(leaf), path.subspan(1), member->members);
  }
  if (is_taken && !(leaf.is_strict && member->is_strict)) return Invalid("{}", path[0]);
  leaf.key = path[0];
  (is_taken ? member->alternatives : level).push_back(std::move(leaf));
  return {};
}

// The other ways to read `a.b.c`: with `a.b`, `b.c` or all three as one name.
std::vector<std::vector<std::string>> DottedPathsOf(const std::vector<std::string>& path) {
  std::vector<std::vector<std::string>> paths;
  for (auto first = path.begin(); first != path.end(); ++first) {
    for (auto last = first + 1; last != path.end(); ++last) {
      std::vector<std::string>& joined = paths.emplace_back(path.begin(), first);
      joined.push_back(fmt::format("{}", fmt::join(first, last + 1, ".")));
      joined.insert(joined.end(), last + 1, path.end());
    }
  }
  return paths;
}

// Empty if all of it is read.
std::optional<Type> UnreadOf(const Type& type, const Member& member) {
  if (type.kind != (member.type == nullptr ? TypeKind::kStruct : member.type->kind) ||
      !type.IsNested())
    return std::nullopt;
  Type unread = type;
  if (type.kind == TypeKind::kStruct) {
    unread.children = UnreadAmong(type.children, member);
    return unread.children.empty() ? std::nullopt : std::optional(unread);
  }
  std::optional<Type> items = UnreadOf(type.children.back().type, member.members.back());
  if (!items) return std::nullopt;
  unread.children.back().type = *std::move(items);
  return unread;
}

}  // namespace

std::vector<ColumnOptions> ColumnsNamedAs(const Schema& schema) {
  std::vector<ColumnOptions> columns;
  columns.reserve(schema.size());
  for (const Field& field : schema) columns.push_back({field, {field.name}});
  return columns;
}

Schema FieldsOf(const std::vector<ColumnOptions>& columns) {
  return columns | std::views::transform(&ColumnOptions::field) | std::ranges::to<Schema>();
}

const Member* Member::Find(std::string_view name) const {
  const auto found = std::ranges::find(members, name, &Member::key);
  return found == members.end() ? nullptr : &*found;
}

bool Member::PicksElements() const {
  return type == nullptr && std::ranges::any_of(members, [](const Member& inner) {
           return inner.key.find_first_not_of("0123456789") == std::string::npos;
         });
}

void Member::StopWatching() {
  is_watched = false;
  std::ranges::for_each(members, &Member::StopWatching);
  std::ranges::for_each(alternatives, &Member::StopWatching);
}

Result<std::vector<Member>> MembersFor(const std::vector<ColumnOptions>& columns,
                                       const std::string& prefix) {
  std::vector<Member> roots;
  std::vector<std::pair<Member, std::vector<std::string>>> fallbacks;
  for (size_t i = 0; i < columns.size(); ++i) {
    const ColumnOptions& column = columns[i];
    if (!column.IsInValue()) continue;
    Member leaf = TRY(MemberFor(column.field.type, i, column, "", prefix + column.field.name));
    for (std::vector<std::string>& path : DottedPathsOf(column.path))
      fallbacks.emplace_back(leaf, std::move(path)).first.is_fallback = true;
    if (const Status placed = Place(std::move(leaf), column.path, roots); !placed) {
      return Invalid("the column '{}' reads '{}', which another column reads too. Declare it once",
                     column.field.name, placed.error().message);
    }
  }
  // A column that names such a field itself keeps it.
  for (auto& [leaf, path] : fallbacks) std::ignore = Place(std::move(leaf), path, roots);
  return roots;
}

Result<Member> RootFor(const std::vector<ColumnOptions>& columns, bool is_change_event) {
  if (columns.size() == 1 && columns[0].path.empty())
    return MemberFor(columns[0].field.type, 0, columns[0], "", columns[0].field.name);
  Member root;
  root.members = TRY(MembersFor(columns));
  if (!is_change_event) return root;
  root.is_watched = false;
  for (const char* row : {"after", "before"}) {
    if (root.Find(row) == nullptr) root.members.push_back({.key = row, .label = row});
  }
  for (Member& member : root.members) {
    if (member.key != "after" && member.key != "before") member.StopWatching();
  }
  return root;
}

Schema UnreadAmong(const Schema& fields, const Member& parent) {
  Schema unread;
  for (const Field& field : fields) {
    const Member* member = parent.Find(field.name);
    if (member == nullptr) {
      if (parent.is_watched) unread.push_back(field);
    } else if (std::optional<Type> part = UnreadOf(field.type, *member)) {
      unread.push_back({field.name, *std::move(part)});
    }
  }
  return unread;
}

std::vector<std::string> PathsOfUnread(const Schema& fields, const Member& parent) {
  std::vector<std::string> paths;
  for (const Field& field : UnreadAmong(fields, parent)) {
    const Member* member = parent.Find(field.name);
    if (member == nullptr) {
      paths.push_back(field.name);
      continue;
    }
    const Type* type = &field.type;
    for (; type->kind != TypeKind::kStruct; type = &type->children.back().type)
      member = &member->members.back();
    for (const std::string& inner : PathsOfUnread(type->children, *member))
      paths.push_back(field.name + "." + inner);
  }
  return paths;
}

bool HasDistinctKeys(TupleView pairs, const Type& type) {
  std::set<std::pair<int64_t, std::string_view>> keys;
  for (size_t i = 0; i < pairs.Count() && !pairs.IsNull(i); i += 2) {
    keys.insert(type.FitsSlot() ? std::pair(pairs.Int(i), std::string_view())
                                : std::pair(int64_t{0}, pairs.Text(i)));
  }
  return 2 * keys.size() == pairs.Count();
}

std::string LooseName(std::string_view name) {
  std::string loose;
  for (const char c : name) {
    if (!std::string_view(" \t_-").contains(c))
      loose += c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  }
  return loose;
}

}  // namespace tailrace
