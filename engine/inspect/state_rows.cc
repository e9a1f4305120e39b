#include "engine/inspect/state_rows.h"

#include <ranges>

#include "common/base/json.h"
#include "common/base/suggest.h"
#include "common/base/utf8.h"
#include "common/row/field_text.h"
#include "engine/checkpoint/topology.h"
#include "state/stored_value.h"
#include "state/timers.h"

namespace tailrace {
namespace {

bool IsBare(const Schema& schema) { return schema.size() == 1 && schema[0].name == "value"; }
Type ShownType(const Schema& schema) {
  return IsBare(schema) ? schema[0].type : Type::Struct(schema);
}

}  // namespace

Result<StateRowDecoder> StateRowDecoder::For(const Topology& topology, const std::string& op,
                                             const std::string& variable, bool is_feed) {
  const StoredOperator& stored = *TRY(FindNamed(topology.operators, "operator", op));
  StateRowDecoder decoder;
  decoder.is_feed_ = is_feed;
  decoder.is_timers_ = variable.empty();
  if (stored.key == ToString(Schema()) && stored.variables.empty())
    return Invalid("the operator {} has no key, and so no state or timers. Name another", op);
  decoder.key_ = TRY(KeyCodec::For(TRY(StoredSchema(stored.key))));
  if (is_feed) decoder.columns_ = {{"batch", {TypeKind::kInt64}}, {"change"}};
  decoder.columns_.push_back({"key", Type::Struct(decoder.key_.Columns())});
  if (decoder.is_timers_) {
    decoder.layout_.space = StateLayout{stored.base}.TimerSpace();
    decoder.columns_.insert(decoder.columns_.end(),
                            {{"time", {TypeKind::kTimestamp}}, {"clock"}, {"tag"}});
  } else {
    TRY(decoder.AddVariableColumns(*TRY(FindNamed(stored.variables, "state variable", variable))));
  }
  return decoder;
}

Status StateRowDecoder::AddVariableColumns(const StoredVariable& variable) {
  layout_ = TRY(LayoutOf(variable));
  value_ = TRY(StoredSchema(variable.value));
  may_expire_ = variable.may_expire;
  if (layout_.kind == VariableKind::kList) columns_.push_back({"position", {TypeKind::kInt64}});
  if (layout_.kind == VariableKind::kMap) {
    map_key_ = TRY(KeyCodec::For(TRY(StoredSchema(variable.key))));
    columns_.push_back({"map_key", ShownType(map_key_.Columns())});
  }
  columns_.push_back({"value", ShownType(value_)});
  if (may_expire_) columns_.push_back({"expires", {TypeKind::kTimestamp}});
  return {};
}

namespace {

bool SetFromJson(const Json& json, const Type& type, TupleWriter& to, size_t field) {
  if (json.is_null()) return true;
  if (!type.IsNested()) {
    return SetFieldFromText(json.is_string() ? json.get<std::string>() : json.dump(), type,
                            EpochUnit::kMillis, to, field);
  }
  const bool is_list = type.kind == TypeKind::kList;
  if (is_list ? !json.is_array() : !json.is_object()) return false;
  TupleWriter nested;
  nested.Reset(is_list ? json.size() : type.children.size());
  size_t position = 0;
  for (const auto& item : json.items()) {
    const Result<size_t> index = is_list ? position++ : FindColumn(type.children, item.key());
    if (!index || !SetFromJson(item.value(), type.TypeAt(*index), nested, *index)) return false;
  }
  to.SetNested(field, nested.View());
  return true;
}

// A list or a struct is given as JSON.
bool SetKeyField(const std::string& text, const Type& type, TupleWriter& to, size_t field) {
  if (!type.IsNested()) return SetFieldFromText(text, type, EpochUnit::kMillis, to, field);
  return SetFromJson(Json::parse(text, nullptr, false), type, to, field);
}

}  // namespace

Result<std::string> StateRowDecoder::EncodeKey(const std::vector<std::string>& texts) const {
  const Schema& columns = key_.Columns();
  if (texts.size() != columns.size()) {
    return Invalid("the key is {}. Give one value for each of its columns, in that order",
                   ToString(columns));
  }
  TupleWriter key;
  key.Reset(columns.size());
  for (size_t i = 0; i < columns.size(); ++i) {
    if (!SetKeyField(texts[i], columns[i].type, key, i)) {
      return Invalid("the key's column {}: {}", columns[i].name,
                     WhyNoValue(texts[i], columns[i].type));
    }
  }
  ByteBuffer encoded;
  key_.Encode(key.View(), encoded);
  return std::string(encoded.View());
}

std::optional<TupleView> StateRowDecoder::Decode(const Change& entry, BatchId batch, Micros now) {
  const auto [prefix, subkey] = StoredPrefix::Split(entry.key);
  size_t field = 0;
  row_.Reset(columns_.size());
  if (is_feed_) {
    row_.SetInt(field++, batch.Value());
    row_.SetText(field++, entry.kind == ChangeKind::kPut ? "update" : "delete");
  }
  row_.SetNested(field++, key_.Decode(prefix.key, part_));
  const bool is_row =
      is_timers_ ? SetTimer(entry, subkey, field) : SetVariable(entry, subkey, now, field);
  return is_row ? std::optional(row_.View()) : std::nullopt;
}

bool StateRowDecoder::SetTimer(const Change& entry, std::string_view subkey, size_t field) {
  const std::optional<StoredTimer> timer = StoredTimer::Of(subkey, entry.value);
  if (!timer) return false;
  if (entry.kind == ChangeKind::kPut || timer->tag.empty()) {
    row_.SetInt(field, timer->time);
    row_.SetText(field + 1, NameOf(timer->clock));
  }
  if (!timer->tag.empty()) row_.SetText(field + 2, AsUtf8(timer->tag));
  return true;
}

bool StateRowDecoder::SetVariable(const Change& entry, std::string_view subkey, Micros now,
                                  size_t field) {
  if (layout_.kind == VariableKind::kList) {
    if (subkey.empty()) return false;
    row_.SetInt(field++, FromOrdered(&subkey.front()));
  } else if (layout_.kind == VariableKind::kMap) {
    SetWhole(map_key_.Decode(subkey, part_), map_key_.Columns(), field++);
  }
  if (entry.kind != ChangeKind::kPut) return true;
  const StoredValue value = StoredValue::Unpack(entry.value);
  SetWhole(TupleView(value.Current(layout_, part_)), value_, field);
  if (may_expire_ && value.expiry != kNever) row_.SetInt(field + 1, value.expiry);
  return value.expiry > now;
}

void StateRowDecoder::SetWhole(TupleView tuple, const Schema& schema, size_t field) {
  if (IsBare(schema)) return CopyField(tuple, 0, schema[0].type, row_, field);
  row_.SetNested(field, tuple);
}

}  // namespace tailrace
