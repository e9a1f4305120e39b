#pragma once

#include <memory>
#include <string_view>

#include "common/source.h"
#include "connectors/formats/format_options.h"

namespace tailrace {

/// Turns one record at a time into a row. A bad record leaves nothing behind for the next.
/// Not thread-safe.
class Decoder {
 public:
  /// How many bytes after a record must be readable. Their content does not matter.
  static constexpr size_t kPadding = 64;

  /// Errors: kInvalid if the format cannot give these columns.
  static Result<std::unique_ptr<Decoder>> For(const DecodeOptions& options);
  virtual ~Decoder() = default;

  /// Decodes a record and hands the row, or why there is none, to the consumer.
  Result<bool> Deliver(const Record& record, RecordConsumer& consumer) {
    row_.Reset(columns_.size());
    const bool is_row =
        (record.is_tombstone || Decode(record.raw)) && (!has_more_to_do_ || Complete(record));
    return is_row ? consumer.OnRow(record, row_.View()) : consumer.OnRejected(record, rejection_);
  }

  /// In a file: the place of the line feed that ends the first record, or npos.
  virtual size_t FindRecordEnd(std::string_view bytes) const { return bytes.find('\n'); }
  /// Of a record with its line feed, if it has one.
  virtual int64_t CountLineFeeds(std::string_view record) const {
    return record.ends_with('\n') ? 1 : 0;
  }
  /// Whether each file's first record goes to ReadHeader.
  virtual bool HasHeader() const { return false; }
  virtual Status ReadHeader(std::string_view /*record*/) { return {}; }

 protected:
  explicit Decoder(std::vector<ColumnOptions> columns);

  /// Sets the fields of `row_` that the record's value has, or returns Reject(...).
  virtual bool Decode(std::string_view record) = 0;

  bool Reject(std::string field, std::string reason);
  /// Sets a field of a simple type from text, or rejects it.
  bool SetFromText(std::string_view text, const Type& type, EpochUnit unit, std::string_view name,
                   TupleWriter& tuple, size_t field);
  bool CheckRequired(const std::vector<ColumnOptions>& columns, TupleView tuple);

  const std::vector<ColumnOptions> columns_;
  TupleWriter row_;

 private:
  bool Complete(const Record& record);

  /// A column is required, or comes from the key.
  bool has_more_to_do_;
  Rejection rejection_;
};

}  // namespace tailrace
