#pragma once

#include <memory>
#include <string_view>

#include "common/ports/source.h"
#include "connectors/formats/members.h"

namespace tailrace {

/// Turns one record at a time into a row. A bad record leaves nothing behind for the next.
/// Not thread-safe.
class Decoder {
 public:
  /// How many bytes after a record must be readable. Their content does not matter.
  static constexpr size_t kPadding = 64;

  /// For text, and for Kafka's records. Errors: kInvalid if the format cannot give these columns.
  static Result<std::unique_ptr<Decoder>> For(const DecodeOptions& options);
  virtual ~Decoder() = default;

  /// Decodes a record and hands the row, or why there is none, to the consumer.
  /// Errors: the consumer's, and kDeferred while the record waits for its schema or for columns.
  virtual Result<bool> Deliver(const Record& record, RecordConsumer& consumer) {
    record_ = &record;
    row_.Reset(columns_.size());
    if (record.is_tombstone || Decode(record.raw)) return DeliverDecoded(record, consumer);
    return DeliverRejection(record, consumer);
  }

  /// For files, a short cut that spares the search for the line's end. It decodes the record at the
  /// start of `lines`, if that is like those before, and returns its size. Otherwise it returns 0.
  /// If the line ends there too, call DeliverDecoded in place of Deliver.
  virtual size_t DecodeUsualLine(std::string_view /*lines*/) { return 0; }
  Result<bool> DeliverDecoded(const Record& record, RecordConsumer& consumer) {
    if (!needs_completion_ || Complete(record)) return consumer.OnRow(record, row_.View());
    return DeliverRejection(record, consumer);
  }

  /// For files: the values of the columns that a record leaves null, as `COLUMN=VALUE` folders in
  /// the file's path give them.
  void FillFromFolders(std::string_view path);

  /// For files: the index of the line feed that ends the first record, or npos.
  virtual size_t FindRecordEnd(std::string_view bytes) const { return bytes.find('\n'); }
  /// How many line feeds a record has, including the one that ends it.
  virtual int64_t CountLineFeeds(std::string_view record) const {
    return record.ends_with('\n') ? 1 : 0;
  }
  /// Whether the first lines of each file go to ReadHeader, which returns where the header ends.
  virtual bool HasHeader() const { return false; }
  virtual Result<size_t> ReadHeader(std::string_view /*lines*/) { return 0; }
  /// Whether to skip a line of a file that is not blank, such as a repeated header.
  virtual bool IsIgnoredLine(std::string_view /*line*/) const { return false; }

 protected:
  explicit Decoder(std::vector<ColumnOptions> columns);

  /// Fills `root_`, for a format whose records nest. Errors: kInvalid.
  Status FindMembers(bool is_change_event = false);
  /// Sets the fields of `row_` that the record's value has, or returns Reject(...) or Defer().
  virtual bool Decode(std::string_view record) = 0;

  /// Has another decoder decode a part of the record. Returns its row, or takes on its rejection.
  std::optional<TupleView> DecodeApart(Decoder& inner, std::string_view bytes);
  /// The same for a decoder of the same columns, whose row becomes `row_`.
  bool DecodeWith(Decoder& inner, std::string_view bytes);
  Result<bool> DeliverRejection(const Record& record, RecordConsumer& consumer);
  /// For each column with `from: rest`.
  void SetRest(std::string_view json);
  bool KeepsRest() const { return !rest_fields_.empty(); }

  bool Reject(std::string field, std::string reason);
  bool Defer();
  /// These three set a field or reject the record. A value of another type than the field's is read
  /// as its text would be.
  bool SetFromText(std::string_view text, const Member& member, TupleWriter& tuple, size_t field);
  bool SetFromSimple(TupleView from, size_t from_field, const Type& from_type, const Member& member,
                     TupleWriter& tuple, size_t field);
  bool SetNested(TupleView nested, const Member& member, TupleWriter& tuple, size_t field);

  const std::vector<ColumnOptions> columns_;
  /// The root of the members that are read from a record's value.
  Member root_;
  TupleWriter row_;
  Rejection rejection_;
  /// The one that is being decoded.
  const Record* record_ = nullptr;

 private:
  /// Decodes a key into some of the columns.
  struct KeyDecoder {
    std::unique_ptr<Decoder> decoder;
    std::vector<size_t> fields;
  };

  static Result<std::unique_ptr<Decoder>> ForValue(const DecodeOptions& options);
  Status AddKeyDecoders(const DecodeOptions& options);
  bool SetFromKey(std::string_view key);
  bool Complete(const Record& record);
  bool SetFromPart(const Record& record, size_t column);
  bool SetFromHeaders(const std::vector<RecordHeader>& headers, size_t column);
  bool SetFromBytes(std::string_view bytes, const Type& type, size_t column, TupleWriter& tuple,
                    size_t field);
  bool CheckRequired(const std::vector<ColumnOptions>& columns, TupleView tuple);

  /// True if some column is required, or comes from outside the record's value.
  bool needs_completion_;
  bool is_deferred_ = false;
  std::vector<size_t> rest_fields_;
  std::vector<KeyDecoder> key_decoders_;
  /// For each column, whether one of those fills it.
  std::vector<bool> is_decoded_from_key_;
  ByteBuffer padded_key_;
  std::vector<std::pair<size_t, std::string>> folder_values_;
  ByteBuffer as_text_;
};

}  // namespace tailrace
