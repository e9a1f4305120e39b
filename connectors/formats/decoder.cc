#include "connectors/formats/decoder.h"

#include <algorithm>
#include <map>

#include "common/base/limits.h"
#include "common/base/utf8.h"
#include "common/row/field_text.h"
#include "common/row/row_json.h"
#include "connectors/formats/csv_decoder.h"
#include "connectors/formats/debezium_decoder.h"
#include "connectors/formats/json_decoder.h"

namespace tailrace {

Result<std::unique_ptr<Decoder>> Decoder::For(const DecodeOptions& options) {
  if (options.debezium) return MakeDebeziumDecoder(options, MakeJsonDecoder);
  return options.format == RecordFormat::kCsv ? MakeCsvDecoder(options) : MakeJsonDecoder(options);
}

Decoder::Decoder(std::vector<ColumnOptions> columns, bool may_wait)
    : columns_(std::move(columns)),
      needs_completion_(std::ranges::any_of(
          columns_,
          [](const ColumnOptions& column) { return column.required || !column.IsInValue(); })),
      may_wait_(may_wait) {}

Status Decoder::FindMembers() {
  root_.members = TRY(MembersFor(columns_));
  return {};
}

bool Decoder::Complete(const Record& record) {
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (!columns_[i].IsInValue() && !SetFromPart(record, i)) return false;
  }
  return record.is_tombstone || CheckRequired(columns_, row_.View());
}

bool Decoder::SetFromPart(const Record& record, size_t column) {
  const Type& type = columns_[column].field.type;
  switch (columns_[column].from) {
    case RecordPart::kKey:
      return !record.key || SetFromBytes(*record.key, type, column, row_, column);
    case RecordPart::kHeaders:
      return SetFromHeaders(record.metadata->headers, column);
    case RecordPart::kTimestamp:
      if (record.metadata->time != kNoTime) row_.SetInt(column, record.metadata->time);
      return true;
    case RecordPart::kTopic:
      row_.SetText(column, record.metadata->topic);
      return true;
    case RecordPart::kPartition:
      row_.SetInt(column, record.metadata->partition);
      return true;
    default:
      row_.SetInt(column, record.position);
      return true;
  }
}

// If several headers have the same name, the last one counts, as in Java's client.
bool Decoder::SetFromHeaders(const std::vector<RecordHeader>& headers, size_t column) {
  const Type& type = columns_[column].field.type;
  if (type.kind != TypeKind::kMap) {
    const auto last = std::ranges::find(headers.rbegin(), headers.rend(), columns_[column].path[0],
                                        &RecordHeader::name);
    if (last == headers.rend()) return true;
    const std::optional<std::string_view> value = last->value;
    return !value || SetFromBytes(*value, type, column, row_, column);
  }
  std::map<std::string_view, std::optional<std::string_view>> latest;
  for (const auto& [name, value] : headers) latest[name] = value;
  TupleWriter pairs;
  pairs.Reset(2 * latest.size());
  size_t next = 0;
  for (const auto& [name, value] : latest) {
    if (!SetFromBytes(name, type.TypeAt(0), column, pairs, next) ||
        (value && !SetFromBytes(*value, type.TypeAt(1), column, pairs, next + 1))) {
      return false;
    }
    next += 2;
  }
  row_.SetNested(column, pairs.View());
  return true;
}

bool Decoder::SetFromBytes(std::string_view bytes, const Type& type, size_t column,
                           TupleWriter& tuple, size_t field) {
  if (type.kind == TypeKind::kBinary) {
    tuple.SetText(field, bytes);
    return true;
  }
  if (SetFieldFromText(bytes, type, columns_[column].time, tuple, field)) return true;
  return Reject(columns_[column].field.name,
                IsUtf8(bytes) ? WhyNoValue(bytes, type)
                              : fmt::format("'{}' is no text (declare it binary)", Excerpt(bytes)));
}

bool Decoder::Reject(std::string field, std::string reason) {
  rejection_ = {std::move(field), std::move(reason)};
  return false;
}

bool Decoder::SetFromText(std::string_view text, const Member& member, TupleWriter& tuple,
                          size_t field) {
  return SetFieldFromText(text, *member.type, member.time, tuple, field) ||
         Reject(member.label, WhyNoValue(text, *member.type));
}

bool Decoder::SetFromSimple(TupleView from, size_t from_field, const Type& from_type,
                            const Member& member, TupleWriter& tuple, size_t field) {
  if (member.type == nullptr || member.type->IsNested())
    return Reject(member.label, fmt::format("it is a single {}", ToString(from_type)));
  const TypeKind kind = member.type->kind;
  const TypeKind from_kind = from_type.kind;
  const bool is_bytes = from_kind == TypeKind::kString || from_kind == TypeKind::kBinary;
  if (is_bytes && kind != TypeKind::kBinary)
    return SetFromText(from.Text(from_field), member, tuple, field);
  if (from_kind == TypeKind::kDate || from_kind == TypeKind::kTimestamp) {
    const bool is_in_range =
        from_kind == TypeKind::kTimestamp
            ? TimestampFromCount(from.Int(from_field), EpochUnit::kMicros).has_value()
            : TimestampFromCount(from.Int(from_field) * (kDay / kSecond), EpochUnit::kSeconds)
                  .has_value();
    if (!is_in_range) return Reject(member.label, "it lies outside the years 1 to 9999");
  }
  if (is_bytes || from_type == *member.type ||
      (from_kind == TypeKind::kInt32 && kind == TypeKind::kInt64) ||
      (from_kind == TypeKind::kFloat && kind == TypeKind::kDouble)) {
    CopyField(from, from_field, from_type, tuple, field);
    return true;
  }
  as_text_.Clear();
  AppendPlainValue(from, from_field, from_type, as_text_);
  if (kind == TypeKind::kBinary)
    return Reject(member.label, WhyNoValue(as_text_.View(), *member.type));
  return SetFromText(as_text_.View(), member, tuple, field);
}

bool Decoder::SetNested(TupleView nested, const Member& member, TupleWriter& tuple, size_t field) {
  if (member.type->kind == TypeKind::kMap && !HasDistinctKeys(nested, member.type->TypeAt(0)))
    return Reject(member.label, "the map has a key twice");
  if (member.declared_fields != nullptr && !CheckRequired(*member.declared_fields, nested))
    return false;
  // A few bytes of a record can expand to a wide struct of nulls, so the row has its own limit.
  if (tuple.View().Encoded().size() + nested.Encoded().size() > kLargestValue)
    return Reject(member.label, fmt::format("as a row it is over {} MiB", kLargestValue / kMiB));
  tuple.SetNested(field, nested);
  return true;
}

bool Decoder::CheckRequired(const std::vector<ColumnOptions>& columns, TupleView tuple) {
  for (size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].required && tuple.IsNull(i)) {
      return Reject(columns[i].field.name, "it is required, but null or missing");
    }
  }
  return true;
}

}  // namespace tailrace
