#include "handlers/sql/scope.h"

#include <format>

#include "handlers/sql/functions.h"
#include "handlers/sql/names.h"

namespace tailrace::sql {
namespace {

Expression NumberOf(const std::string& text) {
  const size_t point = text.find('.');
  if (text.find_first_of("eE") != std::string::npos)
    return CastTo(Literal(text), ColumnType("double"));
  if (point == std::string::npos) return CastTo(Literal(text), ColumnType("int64"));
  return CastTo(Literal(text), DecimalType(static_cast<int>(text.size() - point - 1)));
}

void RefuseOutOfPlace(const Syntax& call) {
  if (call.text == "INTERVAL")
    throw HandlerError("an INTERVAL can only be added to a time, or taken from one");
  if (call.text == "unnest") throw HandlerError("unnest is only for the `columns` of `select`");
  if (call.text == "DISTINCT" || call.text == "FILTER" || call.text == "count")
    throw HandlerError(std::format("{} belongs to aggregates, under `aggregate`", call.text));
}

}  // namespace

Scope::Input Scope::Input::Of(const Setup& setup, tailrace::Input input, std::string name) {
  Input made{std::move(name)};
  for (const AnyColumn& column : setup.Columns(input)) {
    made.columns.push_back({column.Name(), column.Type()});
    made.is_in_key.push_back(column.IsInKey());
  }
  return made;
}

Expression Scope::Bind(const Syntax& syntax) {
  if (syntax.kind == Syntax::Kind::kText) return Literal(syntax.text);
  if (syntax.kind == Syntax::Kind::kNumber) return NumberOf(syntax.text);
  if (syntax.kind == Syntax::Kind::kStar) throw HandlerError("* cannot stand here");
  if (std::optional<Expression> own = hook_ ? hook_(syntax) : std::nullopt) return *std::move(own);
  return syntax.kind == Syntax::Kind::kName ? BindName(syntax.text) : BindCall(syntax);
}

Expression Scope::BindCall(const Syntax& call) {
  RefuseOutOfPlace(call);
  if (call.text == "NULL") return Literal(ColumnType("null"), {});
  if (call.text == "TRUE" || call.text == "FALSE")
    return Literal(BoolType(), Datum(call.text == "TRUE"));
  if (call.text == "CAST" || call.text == "TRY_CAST")
    return CastTo(Bind(call.children[0]), ColumnType(call.children[1].text), call.text != "CAST");
  if (std::optional<Expression> column = BindQualified(call)) return *std::move(column);
  if (std::optional<Expression> shifted = BindInterval(call)) return *std::move(shifted);
  Expressions arguments;
  for (const Syntax& child : call.children) arguments.push_back(Bind(child));
  if (call.text == "-" && arguments[1].GetKind() == Kind::kTimestamp)
    throw HandlerError("times cannot be subtracted. Write date_diff('second', EARLIER, LATER)");
  return CallFunction(call.text, std::move(arguments));
}

std::optional<Expression> Scope::BindInterval(const Syntax& call) {
  if (call.text != "+" && call.text != "-") return std::nullopt;
  const size_t at = call.text == "+" && call.children[0].IsCall("INTERVAL") ? 0 : 1;
  const Syntax& interval = call.children[at];
  if (!interval.IsCall("INTERVAL")) return std::nullopt;
  Expression count = Bind(interval.children[1]);
  Expression time = Bind(call.children[1 - at]);
  Require(count, Kind::kInteger, "an INTERVAL");
  if (call.text == "-") count = Call("NEGATE", std::move(count));
  return Call("date_add", Bind(interval.children[0]), std::move(count), std::move(time));
}

std::optional<Expression> Scope::BindQualified(const Syntax& call) {
  if (call.text != "." || call.children[0].kind != Syntax::Kind::kName) return std::nullopt;
  const auto input = std::ranges::find(inputs_, call.children[0].text, &Input::name);
  if (input == inputs_.end() || input->name.empty()) return std::nullopt;
  const std::string& name = call.children[1].text;
  if (const auto column = FindName(input->columns, name))
    return ColumnAt(input - inputs_.begin(), *column);
  throw HandlerError(std::format("{} has no column '{}'. Choose from: {}", input->name, name,
                                 ListNames(input->columns)));
}

Expression Scope::BindName(const std::string& name) {
  std::optional<std::pair<size_t, size_t>> found;
  std::string known;
  for (size_t input = 0; input < inputs_.size(); ++input) {
    known += (known.empty() ? "" : ", ") + ListNames(inputs_[input].columns);
    const std::optional<size_t> column = FindName(inputs_[input].columns, name);
    if (column && found) {
      throw HandlerError(std::format("both inputs have a column '{0}'. Write {1}.{0} or {2}.{0}",
                                     name, inputs_[found->first].name, inputs_[input].name));
    }
    if (column) found = {input, *column};
  }
  if (found) return ColumnAt(found->first, found->second);
  throw HandlerError(std::format(
      "there is no column '{}'. Put a text in single quotes, or choose from: {}", name, known));
}

Expression Scope::ColumnAt(size_t input, size_t column) {
  const auto& [name, type] = inputs_[input].columns[column];
  size_t field = column;
  if (std::optional<Layout>& kept = inputs_[input].kept) {
    field = std::ranges::find(*kept, name, &ColumnInfo::name) - kept->begin();
    if (field == kept->size()) kept->push_back({name, type});
  }
  const auto read = [input, field, kind = type.GetKind()](Frame frame) {
    return Datum::Read(frame[input], field, kind);
  };
  return {type, read, name, field, false, input};
}

Expression Scope::BindCondition(std::string text) {
  Expression condition = Bind(ParseExpression(std::move(text)));
  Require(condition, Kind::kBool, "it");
  return condition;
}

void Scope::AddStar(const Syntax& star, Expressions& list) {
  const size_t first = list.size();
  if (!star.text.empty() && !std::ranges::contains(inputs_, star.text, &Input::name)) {
    const Syntax whole{Syntax::Kind::kName, star.text};
    const ColumnType type = Bind(whole).type;
    for (const ColumnInfo& field :
         type.GetKind() == Kind::kNested ? ChildrenOf(type) : Layout{{"*", type}})
      list.push_back(Call(".", Bind(whole), Literal(field.name)));
  }
  for (size_t input = 0; input < inputs_.size(); ++input) {
    const Input& from = inputs_[input];
    if (!star.text.empty() && star.text != from.name) continue;
    for (size_t column = 0; column < from.columns.size(); ++column) {
      if (!from.is_in_key[column]) list.push_back(ColumnAt(input, column));
    }
  }
  for (const Syntax& left_out : star.children) {
    const auto removed = std::ranges::remove(
        list.begin() + static_cast<ptrdiff_t>(first), list.end(), Lowercase(left_out.text),
        [](const Expression& one) { return Lowercase(one.name); });
    if (removed.empty() || left_out.kind != Syntax::Kind::kName)
      throw HandlerError(std::format("* has no column '{}' to leave out", left_out.text));
    list.erase(removed.begin(), removed.end());
  }
}

Expressions Scope::BindSelectList(const std::vector<SelectItem>& items) {
  Expressions list;
  for (const auto& [syntax, name] : items) {
    if (syntax.kind == Syntax::Kind::kStar) {
      AddStar(syntax, list);
      continue;
    }
    Expression& item = list.emplace_back(Bind(syntax));
    if (!name.empty()) item.name = name;
    if (item.name.empty()) {
      throw HandlerError(
          std::format("column {} is computed, so it needs AS and a name", list.size()));
    }
    if (item.GetKind() == Kind::kNull)
      throw HandlerError(std::format("'{}' has no type. Write CAST(NULL AS TYPE)", item.name));
  }
  return list;
}

}  // namespace tailrace::sql
