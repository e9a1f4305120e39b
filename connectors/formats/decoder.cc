#include "connectors/formats/decoder.h"

#include <algorithm>

#include "common/field_text.h"
#include "connectors/formats/csv_decoder.h"
#include "connectors/formats/json_decoder.h"

namespace tailrace {

Result<std::unique_ptr<Decoder>> Decoder::For(const DecodeOptions& options) {
  return options.format == RecordFormat::kCsv ? MakeCsvDecoder(options) : MakeJsonDecoder(options);
}

Decoder::Decoder(std::vector<ColumnOptions> columns)
    : columns_(std::move(columns)),
      has_more_to_do_(std::ranges::any_of(columns_, [](const ColumnOptions& column) {
        return column.required || column.IsRecordKey();
      })) {}

bool Decoder::Complete(const Record& record) {
  for (size_t i = 0; record.key && i < columns_.size(); ++i) {
    const auto& [name, type] = columns_[i].field;
    if (!columns_[i].IsRecordKey()) continue;
    if (type.kind == TypeKind::kBinary) {
      row_.SetText(i, *record.key);
    } else if (!SetFromText(*record.key, type, columns_[i].unit, name, row_, i)) {
      return false;
    }
  }
  return record.is_tombstone || CheckRequired(columns_, row_.View());
}

bool Decoder::Reject(std::string field, std::string reason) {
  rejection_ = {std::move(field), std::move(reason)};
  return false;
}

bool Decoder::SetFromText(std::string_view text, const Type& type, EpochUnit unit,
                          std::string_view name, TupleWriter& tuple, size_t field) {
  return SetFieldFromText(text, type, unit, tuple, field) ||
         Reject(std::string(name), WhyNoValue(text, type));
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
