#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/row/row_converter.h"
#include "connectors/formats/encoder.h"
#include "connectors/formats/record_encoder.h"

namespace tailrace {

/// Writes some of a row's columns as a record's value or key. Thread-safe after Connect.
class PartEncoder {
 public:
  struct Options {
    /// Empty for all.
    std::vector<std::string> columns;
    RecordFormat format;
    RegistryOptions registry;
    bool escapes_formulas = false;
  };

  /// Errors: kInvalid.
  static Result<PartEncoder> For(const Schema& input, Options options);

  /// Gets the schema or its id, if that is in a registry.
  Status Connect();
  /// Only a raw part can be null.
  bool IsNull(TupleView row) const { return raw_field_ && row.IsNull(*raw_field_); }
  /// Returns why the schema cannot hold the row. What was appended is then of no use.
  std::optional<Rejection> Append(TupleView row, ByteBuffer& out) const;
  /// Whether that can happen.
  bool MayReject() const;

 private:
  PartEncoder(Options options, Schema schema);
  Status UseOwnSchema();
  Status UseSchema(const std::vector<std::pair<std::string, std::string>>& files);
  Result<int32_t> FindSchemaId();

  Options options_;
  Schema schema_;
  /// Set unless it takes the row as it is.
  std::optional<RowConverter> projection_;
  std::optional<size_t> raw_field_;
  Encoder text_;
  /// For Avro and Protobuf: the schema to register, its encoder, and what names it in a record.
  std::string schema_text_;
  std::unique_ptr<RecordEncoder> encoder_;
  std::vector<int> message_place_;
  std::string prefix_;
};

/// A binary value goes as it is, and any other as its text. It must not be null.
void AppendRawValue(TupleView row, size_t field, const Type& type, ByteBuffer& out);

}  // namespace tailrace
