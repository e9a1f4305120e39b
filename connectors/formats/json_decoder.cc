#include "connectors/formats/json_decoder.h"

#include <algorithm>
#include <charconv>
#include <ranges>

#include <simdjson.h>

#include "common/base/utf8.h"
#include "common/row/field_text.h"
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

// Stores an integer that needs no conversion. Returns false if the column has another type, or the
// value is out of its range.
bool SetInteger(int64_t integer, const Member& member, TupleWriter& tuple, size_t field) {
  const TypeKind kind = member.type->kind;
  if (kind == TypeKind::kTimestamp) {
    const std::optional<int64_t> time = TimestampFromCount(integer, member.time.unit);
    if (time) tuple.SetInt(field, *time);
    return time.has_value();
  }
  if (kind != TypeKind::kInt64 && (kind != TypeKind::kInt32 || !std::in_range<int32_t>(integer)))
    return false;
  tuple.SetInt(field, integer);
  return true;
}

// The value of the first `count` of eight readable bytes, which are digits. Each step joins
// neighbours: into pairs, fours, and all eight.
uint64_t ValueOfUpToEight(const char* digits, size_t count) {
  uint64_t word = (LoadBytes<uint64_t>(digits) & 0x0F0F0F0F0F0F0F0FU) << (8 * (8 - count));
  word = ((word * 10) + (word >> 8)) & 0x00FF00FF00FF00FFU;
  word = ((word * 100) + (word >> 16)) & 0x0000FFFF0000FFFFU;
  return ((word * 10'000) + (word >> 32)) & 0xFFFFFFFFU;
}

// The value of a JSON integer that has too few digits to overflow. The record's padding follows it.
int64_t ValueOfDigits(std::string_view text) {
  const bool is_negative = text.starts_with('-');
  if (is_negative) text.remove_prefix(1);
  const size_t first = ((text.size() - 1) % 8) + 1;
  uint64_t value = ValueOfUpToEight(&text.front(), first);
  for (size_t at = first; at < text.size(); at += 8)
    value = (value * 100'000'000) + ValueOfUpToEight(&text[at], 8);
  return is_negative ? -static_cast<int64_t>(value) : static_cast<int64_t>(value);
}

[[gnu::noinline]] bool ConvertFlatValue(const FlatValue& value, const Member& member,
                                        TupleWriter& row) {
  if (member.type->IsNested()) return false;
  if (value.kind == FlatKind::kInteger || value.kind == FlatKind::kOtherNumber) {
    double real = 0;
    if (std::from_chars(value.text.begin(), value.text.end(), real).ec != std::errc()) return false;
    if (member.type->kind == TypeKind::kDouble) {
      row.SetReal(member.field, real);
      return true;
    }
  }
  return SetFieldFromText(value.text, *member.type, member.time, row, member.field);
}

bool SetFlatValue(const FlatValue& value, const Member& member, TupleWriter& row) {
  constexpr size_t kMostSafeDigits = 18;
  if (member.type == nullptr) return false;
  if (value.kind == FlatKind::kString && member.type->kind == TypeKind::kString) {
    row.SetText(member.field, value.text);
    return true;
  }
  return (value.kind == FlatKind::kInteger && value.text.size() <= kMostSafeDigits &&
          SetInteger(ValueOfDigits(value.text), member, row, member.field)) ||
         ConvertFlatValue(value, member, row);
}

class JsonDecoder : public Decoder {
 public:
  explicit JsonDecoder(std::vector<ColumnOptions> columns) : Decoder(std::move(columns)) {}

  Status Prepare() {
    TRY(FindMembers());
    flat_ = FlatJson(std::views::transform(root_.members, &Member::key) |
                     std::ranges::to<std::vector>());
    return {};
  }

 private:
  [[gnu::flatten]] bool Decode(std::string_view record) override {
    // A stream on which the fast path fails once usually fails on every record. So each failure in
    // a row skips the fast path for longer.
    constexpr size_t kLongestBackoff = 64;
    if (backoff_records_ > 0) {
      --backoff_records_;
    } else if (DecodeFlat(record)) {
      consecutive_failures_ = 0;
      return true;
    } else {
      backoff_records_ = std::min(consecutive_failures_++, kLongestBackoff);
      row_.Reset(columns_.size());
    }
    return DecodeAny(record);
  }

  bool DecodeFlat(std::string_view record) {
    if (!flat_.Read(record)) return false;
    // NOLINTNEXTLINE(readability-use-anyofallof): that is unrolled, and slower for a few values
    for (const FlatValue& value : flat_.Values()) {
      if (!SetFlatValue(value, root_.members[value.wanted], row_)) return false;
    }
    return true;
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
