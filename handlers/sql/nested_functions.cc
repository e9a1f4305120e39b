// Fields and elements: of structs, lists and maps, and of JSON in a text.

#include <format>
#include <memory>

#include <simdjson.h>

#include "handlers/sql/functions.h"
#include "handlers/sql/names.h"

namespace tailrace::sql {
namespace {

Expression FieldOf(Expressions& arguments) {
  const ColumnType type = arguments[0].type;
  const std::string name(
      RequireLiteral(arguments[1], Kind::kString, "a field's name must be a plain text").Text());
  if (type.GetKind() != Kind::kNested || IsList(type) || IsMap(type))
    throw HandlerError(std::format("{} has no fields, so it has no '{}'", type.Name(), name));
  const Layout fields = ChildrenOf(type);
  const std::optional<size_t> found = FindName(fields, name);
  if (!found)
    throw HandlerError(
        std::format("there is no field '{}'. Choose from: {}", name, ListNames(fields)));
  const ColumnInfo& field = fields[*found];
  Expression read =
      Strict<1>(field.type, arguments, [index = *found, kind = field.type.GetKind()](Datum value) {
        return Datum::Read(value.Nested(), index, kind);
      });
  read.name = field.name;
  return read;
}

Expression ElementOf(Expressions& arguments) {
  const ColumnType type = arguments[0].type;
  if (!IsList(type) && !IsMap(type)) return FieldOf(arguments);
  const Layout children = ChildrenOf(type);
  const ColumnType& element = children.back().type;
  if (IsList(type)) {
    Require(arguments[1], Kind::kInteger, "a list's index");
    return Strict<2>(element, arguments, [kind = element.GetKind()](Datum list, Datum number) {
      const auto count = static_cast<int64_t>(list.Nested().Count());
      const int64_t index = number.Int() < 0 ? count + number.Int() : number.Int() - 1;
      return index < 0 || index >= count ? Datum() : Datum::Read(list.Nested(), index, kind);
    });
  }
  arguments[1] = CastTo(std::move(arguments[1]), children[0].type, true);
  return Strict<2>(
      element, arguments,
      [kind = element.GetKind(), key_kind = children[0].type.GetKind()](Datum map, Datum key) {
        const TupleView pairs = map.Nested();
        for (size_t i = 0; i < pairs.Count(); i += 2) {
          if (std::is_eq(Compare(key_kind, Datum::Read(pairs, i, key_kind), key)))
            return Datum::Read(pairs, i + 1, kind);
        }
        return Datum();
      });
}

Expression Cardinality(Expressions& operand) {
  const ColumnType type = operand[0].type;
  if (!IsList(type) && !IsMap(type))
    throw HandlerError(std::format("cardinality needs a list or a map, not {}", type.Name()));
  return Strict<1>(ColumnType("int64"), operand, [width = IsMap(type) ? 2 : 1](Datum value) {
    return static_cast<int64_t>(value.Nested().Count()) / width;
  });
}

Expression ListContains(Expressions& arguments) {
  const ColumnType type = arguments[0].type;
  if (!IsList(type))
    throw HandlerError(std::format("array_contains needs a list, not {}", type.Name()));
  const auto held = std::make_shared<Datum>();
  const ColumnType element = ChildrenOf(type)[0].type;
  Expression is_equal =
      Call("=", Expression{element, [held](Frame) { return *held; }}, std::move(arguments[1]));
  return {BoolType(), [held, kind = element.GetKind(), list = std::move(arguments[0].evaluate),
                       is_equal = std::move(is_equal.evaluate)](Frame frame) {
            const Datum given = list(frame);
            if (given.IsNull()) return given;
            for (size_t i = 0; i < given.Nested().Count(); ++i) {
              *held = Datum::Read(given.Nested(), i, kind);
              if (is_equal(frame).IsTrue()) return Datum(true);
            }
            return Datum(false);
          }};
}

// With `kUnquotes`, a string gives its content and a null gives a null.
template <bool kUnquotes>
Expression JsonAt(Expressions& arguments) {
  namespace od = simdjson::ondemand;
  constexpr std::string_view kWanted =
      "a path into JSON must be a plain text such as '$.items[0].sku'";
  const std::string path(RequireLiteral(arguments[1], Kind::kString, kWanted).Text());
  const std::string pointer = path == "$" ? "" : simdjson::json_path_to_pointer_conversion(path);
  if (!path.starts_with('$') || pointer == "-1") throw HandlerError(std::string(kWanted));
  const auto extract = [pointer, parser = std::make_shared<od::parser>(),
                        padded = std::string()](Datum json) mutable {
    padded.assign(json.Text()).append(simdjson::SIMDJSON_PADDING, ' ');
    od::document document;
    od::value value;
    if (parser->iterate(padded.data(), json.Text().size(), padded.size()).get(document) !=
            simdjson::SUCCESS ||
        document.at_pointer(pointer).get(value) != simdjson::SUCCESS)
      return Datum();
    const std::string_view token = value.raw_json_token();
    if (kUnquotes && token.starts_with('n')) return Datum();
    std::string_view text;
    if (kUnquotes && token.starts_with('"'))
      return value.get_string(true).get(text) == simdjson::SUCCESS ? Datum(text) : Datum();
    if (value.raw_json().get(text) != simdjson::SUCCESS) return Datum();
    return Datum(text.substr(0, text.find_last_not_of(" \t\r\n") + 1));
  };
  return Strict<1>(ColumnType("string"), arguments, extract);
}

}  // namespace

Functions NestedFunctions() {
  return {{".", {"as", FieldOf}},
          {"[]", {"aa", ElementOf}},
          {"cardinality", {"a", Cardinality}},
          {"array_contains", {"aa", ListContains}},
          {"json_extract", {"ss", JsonAt<false>}},
          {"json_extract_string", {"ss", JsonAt<true>}}};
}

}  // namespace tailrace::sql
