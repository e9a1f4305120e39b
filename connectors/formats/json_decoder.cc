#include "connectors/formats/json_decoder.h"

#include <algorithm>

#include <simdjson.h>

#include "common/base/utf8.h"
#include "connectors/formats/connect_types.h"
#include "connectors/formats/flat_json.h"

namespace tailrace {
namespace {

namespace od = simdjson::ondemand;
static_assert(Decoder::kPadding >= simdjson::SIMDJSON_PADDING);
static_assert(Decoder::kPadding >= FlatJson::kPadding);

std::string_view TokenOf(od::value& value) {
  const std::string_view token = value.raw_json_token();
  return token.substr(0, token.find_last_not_of(" \t\r\n") + 1);
}

// Whether Kafka Connect means something else by such a value than plain JSON does.
bool IsSpelledByConnect(TypeKind kind, od::json_type found, const ConnectSpelling& spelling) {
  if (kind == TypeKind::kDecimal)
    return found == od::json_type::object || (found == od::json_type::string && !spelling.is_text);
  return found == od::json_type::number &&
         (kind == TypeKind::kDate || (kind == TypeKind::kTimestamp && !spelling.knows_unit));
}

class JsonDecoder : public Decoder {
 public:
  explicit JsonDecoder(std::vector<ColumnOptions> columns) : Decoder(std::move(columns)) {}

  Status Prepare() {
    TRY(FindMembers());
    flat_ = FlatJson(root_.members);
    return {};
  }

  size_t DecodeUsualLine(std::string_view lines) override {
    row_.Reset(columns_.size());
    const char* end = flat_.ReadUsual(lines, row_);
    return end == nullptr ? 0 : end - lines.begin();
  }

 private:
  [[gnu::flatten]] bool Decode(std::string_view record) override {
    // A stream on which the fast path fails once usually fails on every record. So each failure in
    // a row skips the fast path for longer.
    constexpr size_t kLongestBackoff = 64;
    if (backoff_records_ > 0) {
      --backoff_records_;
    } else if (flat_.Read(record, row_)) {
      consecutive_failures_ = 0;
      return true;
    } else {
      backoff_records_ = std::min(consecutive_failures_++, kLongestBackoff);
      row_.Reset(columns_.size());
    }
    return DecodeAny(record);
  }

  [[gnu::noinline]] bool DecodeAny(std::string_view record) {
    od::document document;
    od::object object;
    if (!Ok(parser_.iterate(record, record.size() + kPadding).get(document))) return false;
    const simdjson::error_code error = document.get_object().get(object);
    if (error == simdjson::INCORRECT_TYPE) return Reject("", "the record is not a JSON object");
    if (!Ok(error) || !ReadObject(object, root_.members, row_)) return false;
    return document.at_end() || Reject("", "the JSON object is followed by more");
  }

  bool Ok(simdjson::error_code error, std::string_view label = {}) {
    if (error == simdjson::SUCCESS) [[likely]]
      return true;
    if (error == simdjson::UTF8_ERROR)
      return Reject("", fmt::format("the record is not UTF-8 ({})", kEncodingHint));
    if (error == simdjson::EMPTY) return Reject("", "the record is empty");
    return Reject(std::string(label), "the record is not valid JSON");
  }

  bool ReadObject(od::object& object, const std::vector<Member>& members, TupleWriter& tuple) {
    size_t expected = 0;
    for (auto entry : object) {
      od::field field;
      if (!Ok(std::move(entry).get(field))) return false;
      std::string_view key = field.escaped_key();
      // Most records keep the schema's order.
      if (expected >= members.size() || members[expected].key != key) {
        if (key.contains('\\') && !Ok(field.unescaped_key(true).get(key))) return false;
        const auto found = std::ranges::find(members, key, &Member::key);
        if (found == members.end()) continue;
        expected = found - members.begin();
      }
      const Member& member = members[expected++];
      if (!ReadValue(field.value(), member, tuple, member.field)) return false;
    }
    return true;
  }

  bool ReadValue(od::value& value, const Member& member, TupleWriter& tuple, size_t field) {
    od::json_type found{};
    if (!Ok(value.type().get(found), member.label)) return false;
    if (found == od::json_type::null)
      return TokenOf(value) == "null" || Ok(simdjson::N_ATOM_ERROR, member.label);
    const TypeKind kind = member.type == nullptr ? TypeKind::kStruct : member.type->kind;
    if (kind == TypeKind::kList && found == od::json_type::array)
      return ReadList(value, member, tuple, field);
    if (kind > TypeKind::kList && found == od::json_type::object)
      return ReadNested(value, member, tuple, field);
    if (kind >= TypeKind::kList) {
      return Reject(member.label,
                    kind == TypeKind::kList ? "it is not a JSON array" : "it is not a JSON object");
    }
    if (member.connect && IsSpelledByConnect(kind, found, *member.connect))
      return ReadAsConnect(value, found, member, *member.connect, tuple, field);
    if (found == od::json_type::number) return ReadNumber(value, member, tuple, field);

    std::string_view text;
    if (found == od::json_type::string) {
      if (!Ok(value.get_string().get(text), member.label)) return false;
    } else if (found == od::json_type::boolean) {
      if (!Ok(value.get_bool().error(), member.label)) return false;
      text = TokenOf(value);
    } else if (!Ok(found == od::json_type::unknown ? simdjson::TAPE_ERROR
                                                   : value.raw_json().get(text),
                   member.label)) {
      return false;
    }
    return SetFromText(text, member, tuple, field);
  }

  bool ReadAsConnect(od::value& value, od::json_type found, const Member& member,
                     const ConnectSpelling& spelling, TupleWriter& tuple, size_t field) {
    if (member.type->kind == TypeKind::kTimestamp) {
      return Reject(member.label,
                    "no schema says what this number counts (give the column `unit: us`, or `ms` "
                    "if the database keeps up to three digits of a second)");
    }
    if (member.type->kind == TypeKind::kDate) {
      int32_t days = 0;
      if (!Ok(value.get_int32().get(days), member.label)) return false;
      const std::optional<Micros> time =
          TimestampFromCount(days * (kDay / kSecond), EpochUnit::kSeconds);
      if (time) tuple.SetInt(field, days);
      return time || Reject(member.label, "it lies outside the years 1 to 9999");
    }
    int64_t scale = spelling.scale.value_or(member.type->scale);
    std::string_view text;
    const bool is_read = found == od::json_type::string
                             ? Ok(value.get_string().get(text), member.label)
                             : Ok(value["scale"].get(scale), member.label) &&
                                   Ok(value["value"].get(text), member.label);
    if (!is_read) return false;
    const std::optional<std::string> bytes = ParseBase64(text);
    if (!bytes) {
      return Reject(member.label,
                    fmt::format("'{}' is not base64 (have the records carry their schema, or leave "
                                "`decimal.handling.mode` at `precise`)",
                                Excerpt(text)));
    }
    const std::optional<std::string> number = ConnectDecimalText(*bytes, scale);
    return number ? SetFromText(*number, member, tuple, field)
                  : Reject(member.label, "the decimal has more than 38 digits");
  }

  bool ReadNumber(od::value& value, const Member& member, TupleWriter& tuple, size_t field) {
    const TypeKind kind = member.type->kind;
    int64_t integer = 0;
    if ((kind == TypeKind::kInt64 || kind == TypeKind::kInt32 || kind == TypeKind::kTimestamp) &&
        value.get_int64().get(integer) == simdjson::SUCCESS &&
        SetInteger(integer, member, tuple, field)) {
      return true;
    }
    // This also proves that the token is a JSON number, before its digits are read exactly.
    double real = 0;
    if (value.get_double().get(real) != simdjson::SUCCESS) {
      return Reject(member.label, fmt::format("{:.40} is not a valid JSON number", TokenOf(value)));
    }
    if (kind != TypeKind::kDouble) return SetFromText(TokenOf(value), member, tuple, field);
    tuple.SetReal(field, real);
    return true;
  }

  bool ReadList(od::value& value, const Member& member, TupleWriter& tuple, size_t field) {
    od::array array;
    size_t count = 0;
    if (!Ok(value.get_array().get(array)) || !Ok(array.count_elements().get(count))) return false;
    TupleWriter list;
    list.Reset(count);
    size_t next = 0;
    for (auto entry : array) {
      od::value element;
      if (!Ok(entry.get(element)) || !HasRoom(list, next) ||
          !ReadValue(element, member.members[0], list, next)) {
        return false;
      }
      ++next;
    }
    return SetNested(list.View(), member, tuple, field);
  }

  bool ReadNested(od::value& value, const Member& member, TupleWriter& tuple, size_t field) {
    od::object object;
    if (!Ok(value.get_object().get(object))) return false;
    if (member.type == nullptr) return ReadObject(object, member.members, tuple);
    TupleWriter nested;
    if (member.type->kind == TypeKind::kMap) {
      if (!ReadMap(object, member, nested)) return false;
    } else {
      nested.Reset(member.type->children.size());
      if (!ReadObject(object, member.members, nested)) return false;
    }
    return SetNested(nested.View(), member, tuple, field);
  }

  bool ReadMap(od::object& object, const Member& member, TupleWriter& pairs) {
    size_t count = 0;
    if (!Ok(object.count_fields().get(count))) return false;
    pairs.Reset(2 * count);
    size_t next = 0;
    for (auto entry : object) {
      od::field pair;
      std::string_view key;
      if (!Ok(std::move(entry).get(pair)) || !HasRoom(pairs, next) ||
          !Ok(pair.unescaped_key(false).get(key)) ||
          !SetFromText(key, member.members[0], pairs, next) ||
          !ReadValue(pair.value(), member.members[1], pairs, next + 1)) {
        return false;
      }
      next += 2;
    }
    return true;
  }

  // In malformed JSON, counting the elements and reading them may disagree.
  bool HasRoom(const TupleWriter& tuple, size_t field) {
    return field < tuple.View().Count() || Ok(simdjson::TAPE_ERROR);
  }

  FlatJson flat_;
  size_t consecutive_failures_ = 0;
  size_t backoff_records_ = 0;
  od::parser parser_;
};

}  // namespace

Result<std::unique_ptr<Decoder>> MakeJsonDecoder(const DecodeOptions& options) {
  auto decoder = std::make_unique<JsonDecoder>(options.columns);
  TRY(decoder->Prepare());
  return decoder;
}

}  // namespace tailrace
