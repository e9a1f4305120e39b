#include "connectors/formats/json_types.h"

#include <simdjson.h>

#include "common/base/limits.h"
#include "common/row/field_text.h"
#include "connectors/formats/column_learner.h"
#include "connectors/formats/decoder.h"

namespace tailrace {
namespace {

// Below this, a value is kept as text. An envelope and a keyed table's index each add a level.
constexpr int kDeepestLearnedType = kDeepestType / 2;

Type TypeOfToken(std::string_view token) {
  const std::string_view text = token.front() == '"' ? token.substr(1, token.size() - 2) : token;
  TupleWriter scratch;
  scratch.Reset(1);
  for (const TypeKind kind : {TypeKind::kBool, TypeKind::kInt64, TypeKind::kDouble, TypeKind::kDate,
                              TypeKind::kTimestamp}) {
    if (IsSpelledAs(kind, token) && SetFieldFromText(text, {kind}, {}, scratch, 0))
      return {kind, kind == TypeKind::kInt64 ? static_cast<int>(token.size()) : 0};
  }
  return {};
}

std::optional<Type> TypeOfValue(simdjson::ondemand::value value, int depth);

// These two throw simdjson's errors.
Schema FieldsOfObject(simdjson::ondemand::object object, int depth) {
  Schema fields;
  for (auto field : object) {
    std::string name(std::string_view(field.unescaped_key(true)));
    std::optional<Type> type = TypeOfValue(field.value(), depth + 1);
    if (type && fields.size() <= kMostColumns)
      fields.push_back({std::move(name), *std::move(type)});
  }
  return fields;
}

std::optional<Type> TypeOfValue(simdjson::ondemand::value value, int depth) {
  using simdjson::ondemand::json_type;
  const json_type found = value.type();
  if (found != json_type::object && found != json_type::array) {
    std::string_view token = value.raw_json_token();
    token = token.substr(0, token.find_last_not_of(" \t\r\n") + 1);
    if (token == "null") return std::nullopt;
    Type type = token.empty() ? Type() : TypeOfToken(token);
    // What is neither a string nor one of the other kinds must be a number that is too large.
    if (type.kind == TypeKind::kString && found != json_type::string)
      std::ignore = value.get_double().value();
    return type;
  }
  if (depth >= kDeepestLearnedType) return Type();
  if (found == json_type::object) {
    Schema fields = FieldsOfObject(value.get_object(), depth);
    return fields.empty() ? std::nullopt : std::optional(Type::Struct(std::move(fields)));
  }
  std::optional<Type> items;
  for (auto element : value.get_array()) {
    if (std::optional<Type> item = TypeOfValue(element.value(), depth + 1))
      items = items ? JoinTypes(*std::move(items), *item) : std::move(item);
  }
  return items.transform(Type::List);
}

}  // namespace

std::optional<Schema> FieldsOfJson(std::string_view record) try {
  simdjson::ondemand::parser parser;
  simdjson::ondemand::document document = parser.iterate(record, record.size() + Decoder::kPadding);
  Schema fields = FieldsOfObject(document.get_object(), 0);
  return document.at_end() ? std::optional(std::move(fields)) : std::nullopt;
} catch (const simdjson::simdjson_error&) {
  return std::nullopt;
}

}  // namespace tailrace
