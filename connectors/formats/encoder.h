#pragma once

#include <string>

#include "common/row/row_json.h"
#include "connectors/formats/format_options.h"

namespace tailrace {

/// Writes rows as JSON or CSV, without line ends. Thread-safe.
class Encoder {
 public:
  /// With `escapes_formulas`, CSV text that a spreadsheet would run gets an apostrophe in front.
  Encoder(RecordFormat format, const Schema& schema, bool escapes_formulas = false)
      : format_(format), escapes_formulas_(escapes_formulas), schema_(schema), json_(schema) {}

  /// The first line of a file, with its end. Empty for JSON.
  std::string Header() const;
  void Append(TupleView row, ByteBuffer& out) const;
  std::string_view FileExtension() const {
    if (format_ == RecordFormat::kParquet) return "parquet";
    return format_ == RecordFormat::kCsv ? "csv" : "jsonl";
  }
  RecordFormat Format() const { return format_; }
  const Schema& Columns() const { return schema_; }

 private:
  RecordFormat format_;
  bool escapes_formulas_;
  Schema schema_;
  RowJsonWriter json_;
};

}  // namespace tailrace
