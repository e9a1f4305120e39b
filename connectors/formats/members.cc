#include "connectors/formats/members.h"

#include <algorithm>
#include <set>

namespace tailrace {
namespace {

Member MemberFor(const Type& type, size_t field, const ColumnOptions& column, std::string key,
                 std::string label) {
  Member member{std::move(key), &type, field, column.time, std::move(label)};
  member.connect = column.connect;
  for (size_t i = 0; i < type.children.size(); ++i) {
    const Field& child = type.children[i];
    member.members.push_back(
        MemberFor(child.type, i, column, child.name, member.label + "." + child.name));
  }
  return member;
}

}  // namespace

Result<std::vector<Member>> MembersFor(const std::vector<ColumnOptions>& columns,
                                       const std::string& prefix) {
  std::vector<Member> roots;
  for (size_t i = 0; i < columns.size(); ++i) {
    const ColumnOptions& column = columns[i];
    if (!column.IsInValue()) continue;
    std::vector<Member>* level = &roots;
    for (const std::string& key : column.path) {
      const bool is_last = &key == &column.path.back();
      auto member = std::ranges::find(*level, key, &Member::key);
      if (member != level->end() && (is_last || member->type != nullptr)) {
        return Invalid(
            "the column '{}' reads '{}', which another column reads too. Declare it once",
            column.field.name, key);
      }
      if (member == level->end()) member = level->insert(member, {.key = key, .label = key});
      if (is_last)
        *member = MemberFor(column.field.type, i, column, key, prefix + column.field.name);
      if (is_last && !column.members.empty()) {
        member->members = TRY(MembersFor(column.members, member->label + "."));
        member->declared_fields = &column.members;
      }
      level = &member->members;
    }
  }
  return roots;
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
