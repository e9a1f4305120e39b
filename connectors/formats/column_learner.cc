#include "connectors/formats/column_learner.h"

#include <algorithm>
#include <ranges>

#include "common/row/portable_name.h"
#include "connectors/formats/members.h"

namespace tailrace {
namespace {

// A double has every integer of this many digits.
constexpr int kDigitsOfDouble = 15;
constexpr int kMostDecimalDigits = 38;
// A new object with more keys than this is taken for a map.
constexpr size_t kMostKeysOfNewStruct = 200;

bool IsCollection(const Type& type) { return type.IsNested() && type.kind != TypeKind::kStruct; }

bool AreAlikeCollections(const Type& a, const Type& b) {
  return IsCollection(a) && a.kind == b.kind &&
         (a.kind == TypeKind::kList || Holds(a.TypeAt(0), b.TypeAt(0)));
}

// What each table format can do to a column without rewriting its files.
std::optional<Type> Widened(const Type& column, const Type& seen) {
  if (column.kind == TypeKind::kInt32 && seen.kind == TypeKind::kInt64) return Type{seen.kind};
  if (column.kind == TypeKind::kFloat && seen.kind == TypeKind::kDouble) return seen;
  const int digits = seen.precision - seen.scale + column.scale;
  if (column.kind == TypeKind::kDecimal && seen.kind == column.kind && seen.scale <= column.scale &&
      digits <= kMostDecimalDigits)
    return Type{column.kind, digits, column.scale};
  return std::nullopt;
}

size_t CountColumns(const std::vector<ColumnOptions>& columns) {
  size_t count = columns.size();
  for (const ColumnOptions& column : columns) count += CountColumns(column.members);
  return count;
}

const ColumnOptions* FindNamed(const std::vector<ColumnOptions>& columns, const std::string& name) {
  const auto found =
      std::ranges::find(columns, name, [](const ColumnOptions& one) { return one.field.name; });
  return found == columns.end() ? nullptr : &*found;
}

std::string FreeName(const std::string& wanted, const std::vector<ColumnOptions>& columns,
                     const ColumnLearner::Rules& rules, bool is_at_top) {
  using Names = ColumnLearner::Rules::Names;
  const auto spelled = [&](const std::string& name) {
    if (rules.names == Names::kExact) return name;
    std::string portable = PortableName(name);
    if (rules.names == Names::kProtobuf) std::erase(portable, '_');
    for (char& c : portable) c = static_cast<char>(std::tolower(c));
    return portable;
  };
  std::set<std::string> taken;
  for (const std::string& name : rules.taken_names) {
    if (is_at_top) taken.insert(spelled(name));
  }
  for (const ColumnOptions& column : columns) taken.insert(spelled(column.field.name));
  std::string name = wanted;
  for (int number = 2; taken.contains(spelled(name)); ++number)
    name = fmt::format("{}_{}", wanted, number);
  return name;
}

std::string KindWordOf(const Type& type) {
  const std::string text = ToString(type);
  return text.substr(0, text.find_first_of("<("));
}

}  // namespace

bool Holds(const Type& column, const Type& seen) {
  if (AreAlikeCollections(column, seen))
    return Holds(column.children.back().type, seen.children.back().type);
  switch (column.kind) {
    case TypeKind::kString:
      return seen.kind != TypeKind::kBinary;
    case TypeKind::kInt64:
      return seen.kind == TypeKind::kInt64 || seen.kind == TypeKind::kInt32;
    case TypeKind::kDouble:
      if (seen.kind == TypeKind::kInt64)
        return seen.precision > 0 && seen.precision <= kDigitsOfDouble;
      return seen.kind == TypeKind::kInt32 || seen.kind == TypeKind::kFloat ||
             seen.kind == TypeKind::kDouble;
    case TypeKind::kDecimal:
      return seen.kind == column.kind && seen.scale <= column.scale &&
             seen.precision - seen.scale <= column.precision - column.scale;
    case TypeKind::kList:
    case TypeKind::kMap:
      return false;
    default:
      return seen.kind == column.kind;
  }
}

Type JoinTypes(Type a, const Type& b) {
  if (AreAlikeCollections(a, b)) {
    Type& items = a.children.back().type;
    items = JoinTypes(std::move(items), b.children.back().type);
    return a;
  }
  if (a.kind == TypeKind::kStruct && b.kind == a.kind) {
    for (const Field& field : b.children) {
      const auto same = std::ranges::find(a.children, field.name, &Field::name);
      if (same == a.children.end()) {
        a.children.push_back(field);
      } else {
        same->type = JoinTypes(std::move(same->type), field.type);
      }
    }
    return a;
  }
  if (a.kind == TypeKind::kInt64 && b.kind == a.kind) return a.precision > b.precision ? a : b;
  if (Holds(a, b)) return a;
  return Holds(b, a) ? b : Type();
}

/// What one record changes.
class ColumnLearner::Growth {
 public:
  Growth(const Rules& rules, Evidence evidence, const std::vector<ColumnOptions>& top)
      : rules_(rules),
        top_(top),
        is_from_values_(evidence == Evidence::kValues),
        count_(CountColumns(top)) {}

  /// `before` are those of `columns` that may have rows. Each holds the fields of one struct.
  void AddFields(const Schema& fields, std::vector<ColumnOptions>& columns,
                 const std::vector<ColumnOptions>& before) {
    for (const Field& field : fields) AddField(field, columns, before);
  }

  bool has_changed = false;
  bool has_left_out = false;

 private:
  void AddField(const Field& field, std::vector<ColumnOptions>& columns,
                const std::vector<ColumnOptions>& before) {
    bool has_column = false;
    for (ColumnOptions& column : columns) {
      if (column.from != RecordPart::kValue || column.path[0] != field.name) continue;
      Type& type = column.field.type;
      // A field's later columns are named after their kinds.
      if (has_column && type.kind != field.type.kind && !Holds(type, field.type) &&
          (type.kind != TypeKind::kMap || field.type.kind != TypeKind::kStruct))
        continue;
      if (!column.is_learned ||
          Absorb(field.type, type, column, FindNamed(before, column.field.name)))
        return;
      has_column = true;
    }
    if (count_ >= rules_.most_columns) {
      has_left_out = true;
      return;
    }
    const std::string name = has_column ? field.name + "_" + KindWordOf(field.type) : field.name;
    ColumnOptions column{.field = {FreeName(name, columns, rules_, &columns == &top_)},
                         .path = {field.name}};
    column.is_learned = has_changed = true;
    ++count_;
    column.field.type = NewType(field.type, column);
    columns.push_back(std::move(column));
  }

  Type NewType(const Type& seen, ColumnOptions& column) {
    Type type = seen;
    if (IsCollection(seen)) {
      type.children.back().type = NewType(seen.children.back().type, column);
    } else if (seen.kind == TypeKind::kStruct) {
      Absorb(seen, type, column, nullptr);
    } else if (seen.kind != TypeKind::kDecimal) {
      type.precision = 0;
    }
    return type;
  }

  // `type` is the column's, or that of its items. `before` is null for a column without rows.
  bool Absorb(const Type& seen, Type& type, ColumnOptions& column, const ColumnOptions* before) {
    if (AreAlikeCollections(type, seen))
      return Absorb(seen.children.back().type, type.children.back().type, column, before);
    if (type.kind == TypeKind::kStruct && seen.kind == type.kind) {
      AbsorbStruct(seen, type, column, before);
      return true;
    }
    if (Holds(type, seen) ||
        (is_from_values_ && type.kind == TypeKind::kMap && seen.kind == TypeKind::kStruct))
      return true;
    std::optional<Type> wider = Widened(type, seen);
    if (is_from_values_ && type.kind == TypeKind::kInt64 && seen.kind == TypeKind::kDouble &&
        (before == nullptr || rules_.may_retype))
      wider = seen;
    if (!wider && is_from_values_ && before == nullptr) wider = Type();
    if (wider) Replace(type, *wider, column);
    return wider.has_value();
  }

  void AbsorbStruct(const Type& seen, Type& type, ColumnOptions& column,
                    const ColumnOptions* before) {
    static const std::vector<ColumnOptions> kNone;
    AddFields(seen.children, column.members, before == nullptr ? kNone : before->members);
    type.children = FieldsOf(column.members);
    if (column.members.empty()) {
      Replace(type, Type(), column);
    } else if (is_from_values_ && before == nullptr &&
               column.members.size() > kMostKeysOfNewStruct) {
      Replace(type, Type::Map({}, {}), column);
    }
  }

  void Replace(Type& type, Type wider, ColumnOptions& column) {
    type = std::move(wider);
    count_ -= CountColumns(std::exchange(column.members, {}));
    has_changed = true;
  }

  const Rules& rules_;
  const std::vector<ColumnOptions>& top_;
  bool is_from_values_;
  size_t count_;
};

ColumnLearner::ColumnLearner(std::vector<ColumnOptions> columns, bool is_new, Rules rules,
                             std::function<void()> on_growth)
    : before_(std::move(columns)),
      is_new_(is_new),
      rules_(std::move(rules)),
      on_growth_(std::move(on_growth)),
      columns_(before_) {}

bool ColumnLearner::Learn(const Schema& fields, Evidence evidence) {
  const std::scoped_lock lock(mutex_);
  Growth growth(rules_, evidence, columns_);
  growth.AddFields(fields, columns_, before_);
  if (!std::ranges::contains(columns_, RecordPart::kRest, &ColumnOptions::from)) {
    // A declared column may read only a part of its field.
    Schema declared = fields;
    std::erase_if(declared, [&](const Field& field) {
      return std::ranges::none_of(before_, [&](const ColumnOptions& column) {
        return !column.is_learned && column.from == RecordPart::kValue &&
               column.path[0] == field.name;
      });
    });
    if (growth.has_left_out ||
        (!declared.empty() &&
         !UnreadAmong(declared, RootFor(before_).value_or(Member())).empty())) {
      columns_.push_back({.field = {FreeName(kRestColumn, columns_, rules_, true)},
                          .path = {kRestColumn},
                          .from = RecordPart::kRest,
                          .is_learned = true});
      growth.has_changed = true;
    }
  }
  if ((growth.has_changed || (is_new_ && !fields.empty())) && !std::exchange(has_grown_, true) &&
      on_growth_)
    on_growth_();
  return has_grown_;
}

bool ColumnLearner::HasGrown() const {
  const std::scoped_lock lock(mutex_);
  return has_grown_;
}

std::vector<ColumnOptions> ColumnLearner::Learned() const {
  const std::scoped_lock lock(mutex_);
  return columns_ | std::views::filter(&ColumnOptions::is_learned) | std::ranges::to<std::vector>();
}

}  // namespace tailrace
