#include "connectors/formats/json_decoder.h"

#include <algorithm>

#include <simdjson.h>

#include "common/base/utf8.h"
#include "common/row/field_text.h"
#include "connectors/formats/column_learner.h"
#include "connectors/formats/connect_decoders.h"
#include "connectors/formats/connect_types.h"
#include "connectors/formats/flat_json.h"
#include "connectors/formats/json_rest.h"
#include "connectors/formats/json_types.h"
#include "connectors/formats/scratch_tuples.h"
#include "connectors/formats/writer_schema.h"

namespace tailrace {
namespace {

namespace od = simdjson::ondemand;
static_assert(Decoder::kPadding >= simdjson::SIMDJSON_PADDING);
static_assert(Decoder::kPadding >= FlatJson::kPadding);

// Beyond so many, a typed source looks no further for fields that it passes over.
constexpr size_t kMostPassedOver = 1000;
// Confluent's serializer for JSON Schema puts a zero and the schema's id in front.
constexpr size_t kRegistryPrefixBytes = 5;

// Python and JavaScript write these, though JSON lacks them.
bool IsBareReal(std::string_view token) {
  return token == "NaN" || token == "Infinity" || token == "-Infinity";
}

std::string_view TokenOf(od::value& value) {
  const std::string_view token = value.raw_json_token();
  return token.substr(0, token.find_last_not_of(" \t\r\n") + 1);
}

// Whether Kafka Connect means something else by such a value than plain JSON does.
bool IsSpelledByConnect(TypeKind kind, od::json_type found, const ConnectSpelling& spelling) {
  if (spelling.has_own_scale && kind == TypeKind::kString) return found == od::json_type::object;
  if (kind == TypeKind::kDecimal)
    return found == od::json_type::object || (found == od::json_type::string && !spelling.is_text);
  return found == od::json_type::number &&
         (kind == TypeKind::kDate || (kind == TypeKind::kTimestamp && !spelling.knows_unit));
}

class JsonDecoder : public Decoder {
 public:
  JsonDecoder(const DecodeOptions& options, bool opens_wrappers)
      : Decoder(options.columns),
        options_(options),
        must_learn_(options.learner && options.learner->IsNew()) {
    if (opens_wrappers) connect_ = ConnectDecoders::ForPayloads(options);
  }

  Status Prepare() {
    TRY(FindMembers(options_.is_change_event));
    if (!options_.learner && !options_.on_passed_over && !KeepsRest()) root_.StopWatching();
    flat_ = FlatJson(root_);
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
    if (record.size() > kRegistryPrefixBytes && record[0] == 0) [[unlikely]]
      record.remove_prefix(kRegistryPrefixBytes);
    if (backoff_records_ > 0 || must_learn_) {
      backoff_records_ -= must_learn_ ? 0 : 1;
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
    if (connect_ && ConnectWrapper::MayBeOne(record)) {
      const std::optional<ConnectWrapper::Parts> parts = connect_->Open(record);
      const Result<Decoder*> decoder = parts ? connect_->For(parts->schema) : nullptr;
      if (parts && decoder.value_or(nullptr) != nullptr)
        return DecodeWith(**decoder, parts->payload);
    }
    unknown_.clear();
    has_unknown_ = false;
    const bool is_read = ReadRecord(record);
    if (is_read && !has_unknown_ && !must_learn_) [[likely]]
      return true;
    return DealWithUnknown(record, is_read);
  }

  bool ReadRecord(std::string_view record) {
    od::document document;
    od::object object;
    if (!Ok(parser_.iterate(record, record.size() + kPadding).get(document))) return false;
    const simdjson::error_code error = document.get_object().get(object);
    if (error == simdjson::INCORRECT_TYPE) return Reject("", "the record is not a JSON object");
    if (!Ok(error) || !ReadObject(object, root_, row_)) return false;
    return document.at_end() || Reject("", "the JSON object is followed by more");
  }

  [[gnu::noinline]] bool DealWithUnknown(std::string_view record, bool is_read) {
    if (options_.learner && (!is_read || !unknown_.empty() || must_learn_)) {
      const std::optional<Schema> fields = FieldsOfJson(record);
      if (!fields && is_read) return Ok(simdjson::TAPE_ERROR);
      if (fields && LearnFields(options_, *fields, false)) return Defer();
    }
    if (!is_read) return false;
    if (KeepsRest()) {
      const std::optional<std::string_view> rest = rest_.Of(record, root_);
      if (rest && !rest->empty()) SetRest(*rest);
      return rest || Ok(simdjson::TAPE_ERROR);
    }
    if (options_.learner) return true;
    for (auto& [parent, key] : unknown_) {
      if (parent->passed_over.insert(key).second) ++passed_over_;
      ReportPassedOver(options_, PathWithin(*parent, key));
    }
    if (passed_over_ > kMostPassedOver) root_.StopWatching();
    return true;
  }

  std::string PathWithin(const Member& parent, const std::string& key) const {
    if (&parent == &root_) return key;
    const bool lacks_envelope = options_.is_change_event && parent.type != nullptr;
    return fmt::format("{}{}.{}", lacks_envelope ? "after." : "", parent.label, key);
  }

  [[gnu::noinline]] void NoteUnknown(const Member& parent, std::string_view key, od::value& value) {
    if (parent.passed_over.contains(key)) return;
    if ((options_.learner || KeepsRest()) && value.raw_json_token().starts_with('n')) return;
    has_unknown_ = true;
    if (options_.learner || !KeepsRest()) unknown_.emplace_back(&parent, key);
  }

  bool Ok(simdjson::error_code error, std::string_view label = {}) {
    if (error == simdjson::SUCCESS) [[likely]]
      return true;
    if (error == simdjson::UTF8_ERROR)
      return Reject("", fmt::format("the record is not UTF-8 ({})", kEncodingHint));
    if (error == simdjson::EMPTY) return Reject("", "the record is empty");
    return Reject(std::string(label), "the record is not valid JSON");
  }

  bool ReadObject(od::object& object, const Member& parent, TupleWriter& tuple) {
    const std::vector<Member>& members = parent.members;
    size_t expected = 0;
    for (auto entry : object) {
      od::field field;
      if (!Ok(std::move(entry).get(field))) return false;
      std::string_view key = field.escaped_key();
      // Most records keep the schema's order.
      if (expected >= members.size() || members[expected].key != key) {
        if (key.contains('\\') && !Ok(field.unescaped_key(true).get(key))) return false;
        const Member* found = parent.Find(key);
        if (found == nullptr) {
          if (parent.is_watched) NoteUnknown(parent, key, field.value());
          continue;
        }
        expected = found - members.data();
      }
      if (!ReadMember(field.value(), members[expected++], tuple)) return false;
    }
    return true;
  }

  bool ReadMember(od::value& value, const Member& member, TupleWriter& tuple) {
    if (member.is_fallback && !tuple.View().IsNull(member.field)) return true;
    return member.alternatives.empty() ? ReadValue(value, member, tuple, member.field)
                                       : ReadEither(value, member, tuple);
  }

  // simdjson reads a nested value only once, so each try parses a copy.
  [[gnu::noinline]] bool ReadEither(od::value& value, const Member& first, TupleWriter& tuple) {
    od::json_type found{};
    if (!Ok(value.type().get(found), first.label)) return false;
    const bool is_nested = found == od::json_type::object || found == od::json_type::array;
    std::string_view text;
    if (is_nested && !Ok(value.raw_json().get(text), first.label)) return false;
    const auto read = [&](const Member& member) {
      if (!is_nested) {
        const TypeKind kind = member.type->kind;
        return (found == od::json_type::null || IsSpelledAs(kind, TokenOf(value))) &&
               ReadToken(value, found, member, tuple);
      }
      od::parser parser;
      od::document document;
      od::value copy;
      return Ok(parser.iterate(text, text.size() + kPadding).get(document)) &&
             Ok(document.get_value().get(copy)) && ReadValue(copy, member, tuple, member.field);
    };
    return read(first) || std::ranges::any_of(first.alternatives, read) ||
           Reject(first.label,
                  "it is no valid JSON, or needs another column than `max_columns` allows");
  }

  // It moves past the value only if the member takes any.
  bool ReadToken(od::value& value, od::json_type found, const Member& member, TupleWriter& tuple) {
    if (found == od::json_type::null || member.type->kind == TypeKind::kString)
      return ReadValue(value, member, tuple, member.field);
    const std::string_view token = TokenOf(value);
    return SetFromText(found == od::json_type::string ? token.substr(1, token.size() - 2) : token,
                       member, tuple, member.field);
  }

  [[gnu::noinline]] bool ReadPicked(od::value& value, const Member& parent, TupleWriter& tuple) {
    od::array array;
    if (!Ok(value.get_array().get(array))) return false;
    has_unknown_ |= KeepsRest();
    size_t index = 0;
    for (auto entry : array) {
      od::value element;
      if (!Ok(entry.get(element))) return false;
      const Member* member = parent.Find(std::to_string(index++));
      if (member != nullptr && !ReadMember(element, *member, tuple)) return false;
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
    if (found == od::json_type::array && member.PicksElements())
      return ReadPicked(value, member, tuple);
    if (member.is_strict && kind != TypeKind::kString && !IsOfKind(value, found, kind))
      return IsEmpty(value, found) ||
             Reject(member.label, WhyNoValue(TokenOf(value), *member.type));
    if (kind < TypeKind::kList) return ReadSimple(value, found, member, tuple, field);
    return Reject(member.label,
                  kind == TypeKind::kList ? "it is not a JSON array" : "it is not a JSON object");
  }

  static bool IsOfKind(od::value& value, od::json_type found, TypeKind kind) {
    if (found == od::json_type::object || found == od::json_type::array) return false;
    const std::string_view token = TokenOf(value);
    return !token.empty() && IsSpelledAs(kind, token);
  }

  // Whether it is an array or object without a value in it. That has no type, and counts as null.
  [[gnu::noinline]] static bool IsEmpty(od::value& value, od::json_type found) {
    std::string_view text;
    if ((found != od::json_type::object && found != od::json_type::array) ||
        value.raw_json().get(text) != simdjson::SUCCESS)
      return false;
    const std::string padded = fmt::format(R"({{"":{}}}{:{}})", text, "", kPadding);
    const auto fields = FieldsOfJson(std::string_view(padded).substr(0, padded.size() - kPadding));
    return fields && fields->empty();
  }

  bool ReadSimple(od::value& value, od::json_type found, const Member& member, TupleWriter& tuple,
                  size_t field) {
    const TypeKind kind = member.type->kind;
    if (member.connect && IsSpelledByConnect(kind, found, *member.connect))
      return ReadAsConnect(value, found, member, *member.connect, tuple, field);
    if (found == od::json_type::number) return ReadNumber(value, member, tuple, field);

    std::string_view text;
    if (found == od::json_type::string) {
      if (!Ok(value.get_string().get(text), member.label)) return false;
    } else if (found == od::json_type::boolean) {
      if (!Ok(value.get_bool().error(), member.label)) return false;
      text = TokenOf(value);
    } else if (found == od::json_type::unknown && IsBareReal(TokenOf(value))) {
      text = TokenOf(value);
    } else if (!Ok(found == od::json_type::unknown ? simdjson::TAPE_ERROR
                                                   : value.raw_json().get(text),
                   member.label)) {
      return false;
    }
    // simdjson has checked that the record is UTF-8.
    if (kind == TypeKind::kString) {
      tuple.SetText(field, text);
    } else if (kind == TypeKind::kBool && found == od::json_type::boolean) {
      tuple.SetInt(field, text[0] == 't' ? 1 : 0);
    } else {
      return SetFromText(text, member, tuple, field);
    }
    return true;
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
                             : ReadScaled(value, member, scale, text);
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

  // In one pass, since simdjson's search by name trusts the JSON that it has skipped.
  bool ReadScaled(od::value& value, const Member& member, int64_t& scale, std::string_view& text) {
    od::object object;
    if (!Ok(value.get_object().get(object), member.label)) return false;
    bool has_scale = false;
    bool has_value = false;
    for (auto entry : object) {
      od::field field;
      if (!Ok(std::move(entry).get(field), member.label)) return false;
      const std::string_view key = field.escaped_key();
      if (key == "scale") has_scale = field.value().get(scale) == simdjson::SUCCESS;
      if (key == "value") has_value = field.value().get(text) == simdjson::SUCCESS;
    }
    return (has_scale && has_value) ||
           Reject(member.label, "it lacks a decimal's `scale` or `value`");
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
      if (IsBareReal(TokenOf(value))) return SetFromText(TokenOf(value), member, tuple, field);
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
    const ScratchTuples::Lease lease(scratch_);
    TupleWriter& list = *lease;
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
    if (member.type == nullptr) return ReadObject(object, member, tuple);
    const ScratchTuples::Lease lease(scratch_);
    TupleWriter& nested = *lease;
    if (member.type->kind == TypeKind::kMap) {
      if (!ReadMap(object, member, nested)) return false;
    } else {
      nested.Reset(member.type->children.size());
      if (!ReadObject(object, member, nested)) return false;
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

  DecodeOptions options_;
  /// The source has no learned columns yet, so any record is news.
  bool must_learn_;
  std::unique_ptr<ConnectDecoders> connect_;
  /// Whether the record has fields that no member reads, and those that are to be reported.
  bool has_unknown_ = false;
  std::vector<std::pair<const Member*, std::string>> unknown_;
  size_t passed_over_ = 0;
  JsonRest rest_;
  ScratchTuples scratch_;

  FlatJson flat_;
  size_t consecutive_failures_ = 0;
  size_t backoff_records_ = 0;
  od::parser parser_;
};

}  // namespace

Result<std::unique_ptr<Decoder>> MakeJsonDecoder(const DecodeOptions& options,
                                                 bool opens_wrappers) {
  auto decoder = std::make_unique<JsonDecoder>(options, opens_wrappers);
  TRY(decoder->Prepare());
  return decoder;
}

}  // namespace tailrace
