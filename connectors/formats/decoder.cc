#include "connectors/formats/decoder.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "common/base/limits.h"
#include "common/base/utf8.h"
#include "common/row/field_text.h"
#include "common/row/row_json.h"
#include "connectors/formats/csv_decoder.h"
#include "connectors/formats/debezium_decoder.h"
#include "connectors/formats/framed_decoder.h"
#include "connectors/formats/json_decoder.h"
#include "connectors/web/percent_encoding.h"

namespace tailrace {
namespace {

// All of its columns come from the record's parts.
class RawDecoder : public Decoder {
 public:
  explicit RawDecoder(std::vector<ColumnOptions> columns) : Decoder(std::move(columns)) {}

 private:
  bool Decode(std::string_view /*record*/) override { return true; }
};

}  // namespace

Result<std::unique_ptr<Decoder>> Decoder::ForValue(const DecodeOptions& options) {
  if (options.debezium) return MakeDebeziumDecoder(options);
  if (options.format == RecordFormat::kRaw) return std::make_unique<RawDecoder>(options.columns);
  if (options.format == RecordFormat::kCsv) return MakeCsvDecoder(options);
  return options.format != RecordFormat::kJson && options.schemas ? MakeFramedDecoder(options)
                                                                  : MakeJsonDecoder(options);
}

Result<std::unique_ptr<Decoder>> Decoder::For(const DecodeOptions& options) {
  std::unique_ptr<Decoder> decoder = TRY(ForValue(options));
  TRY(decoder->AddKeyDecoders(options));
  return decoder;
}

Decoder::Decoder(std::vector<ColumnOptions> columns)
    : columns_(std::move(columns)),
      needs_completion_(std::ranges::any_of(columns_,
                                            [](const ColumnOptions& column) {
                                              return column.required ||
                                                     column.from < RecordPart::kRest;
                                            })),
      is_decoded_from_key_(columns_.size()) {
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (columns_[i].from == RecordPart::kRest) rest_fields_.push_back(i);
  }
}

// The fields share one decoder. An Avro key may also be a single value, which a column reads whole.
Status Decoder::AddKeyDecoders(const DecodeOptions& options) {
  std::vector<std::vector<size_t>> groups(1);
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (columns_[i].from != RecordPart::kKey) continue;
    if (columns_[i].is_in_key) {
      groups[0].push_back(i);
    } else if (options.key_format == RecordFormat::kAvro &&
               columns_[i].field.type.kind != TypeKind::kBinary) {
      groups.push_back({i});
    }
  }
  for (std::vector<size_t>& fields : groups) {
    if (fields.empty()) continue;
    DecodeOptions key{.format = options.key_format, .schemas = options.key_schemas};
    key.decodes_keys = true;
    for (const size_t field : fields) {
      ColumnOptions& column = key.columns.emplace_back(columns_[field]);
      column.from = RecordPart::kValue;
      if (!column.is_in_key) column.path.clear();
      is_decoded_from_key_[field] = true;
    }
    std::unique_ptr<Decoder> decoder = TRY(ForValue(key));
    key_decoders_.push_back({std::move(decoder), std::move(fields)});
  }
  return {};
}

void Decoder::FillFromFolders(std::string_view path) {
  for (const auto part : std::views::split(path.substr(0, path.rfind('/')), '/')) {
    const std::string_view folder(part);
    const size_t equals = folder.find('=');
    if (equals == std::string_view::npos || folder.ends_with("=__HIVE_DEFAULT_PARTITION__"))
      continue;
    const std::vector name = {PercentDecode(folder.substr(0, equals))};
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (!columns_[i].IsInValue() || columns_[i].path != name) continue;
      folder_values_.emplace(folder_values_.begin(), i, PercentDecode(folder.substr(equals + 1)));
      needs_completion_ = true;
    }
  }
}

Status Decoder::FindMembers(bool is_change_event) {
  root_ = TRY(RootFor(columns_, is_change_event));
  return {};
}

std::optional<TupleView> Decoder::DecodeApart(Decoder& inner, std::string_view bytes) {
  inner.record_ = record_;
  inner.row_.Reset(inner.columns_.size());
  if (inner.Decode(bytes)) return inner.row_.View();
  rejection_ = inner.rejection_;
  is_deferred_ = std::exchange(inner.is_deferred_, false);
  return std::nullopt;
}

bool Decoder::DecodeWith(Decoder& inner, std::string_view bytes) {
  if (!DecodeApart(inner, bytes)) return false;
  std::swap(row_, inner.row_);
  return true;
}

[[gnu::noinline]] Result<bool> Decoder::DeliverRejection(const Record& record,
                                                         RecordConsumer& consumer) {
  if (std::exchange(is_deferred_, false)) return Fail(ErrorKind::kDeferred, "a record waits");
  return consumer.OnRejected(record, rejection_);
}

void Decoder::SetRest(std::string_view json) {
  for (const size_t field : rest_fields_) row_.SetText(field, json);
}

bool Decoder::Defer() {
  is_deferred_ = true;
  return false;
}

bool Decoder::Complete(const Record& record) {
  record_ = &record;
  if (record.key && !key_decoders_.empty() && !SetFromKey(*record.key)) return false;
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (columns_[i].from < RecordPart::kRest && !SetFromPart(record, i)) return false;
  }
  for (const auto& [field, text] : folder_values_) {
    if (row_.View().IsNull(field) &&
        !SetFromBytes(text, columns_[field].field.type, field, row_, field))
      return false;
  }
  return record.is_tombstone || CheckRequired(columns_, row_.View());
}

bool Decoder::SetFromKey(std::string_view key) {
  padded_key_.Clear();
  padded_key_.Append(key);
  std::memset(padded_key_.Extend(kPadding), 0, kPadding);
  for (const auto& [decoder, fields] : key_decoders_) {
    const std::optional<TupleView> decoded =
        DecodeApart(*decoder, padded_key_.View().substr(0, key.size()));
    if (!decoded) {
      rejection_.reason = "in its key, " + rejection_.reason;
      return false;
    }
    for (size_t i = 0; i < fields.size(); ++i)
      CopyField(*decoded, i, columns_[fields[i]].field.type, row_, fields[i]);
  }
  return true;
}

bool Decoder::SetFromPart(const Record& record, size_t column) {
  const Type& type = columns_[column].field.type;
  switch (columns_[column].from) {
    case RecordPart::kKey:
      return !record.key || is_decoded_from_key_[column] ||
             SetFromBytes(*record.key, type, column, row_, column);
    case RecordPart::kBytes:
      return record.is_tombstone || SetFromBytes(record.raw, type, column, row_, column);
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
  if (from_kind == TypeKind::kBinary && kind == TypeKind::kDecimal)
    return Reject(member.label, "it is plain bytes, which have no scale (declare it binary)");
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
