#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "connectors/formats/decoder.h"

namespace tailrace {

/// The types that records were written with, where a format declares them. Thread-safe.
class WriterSchema {
 public:
  virtual ~WriterSchema() = default;
  /// The fields of a record, in the types that hold them exactly. One that a member of `root`
  /// reads under another name, such as an alias, has the member's.
  virtual Schema Fields(const Member& root) const = 0;
  /// It fills only the columns that are in the value. This schema must outlive it.
  virtual Result<std::unique_ptr<Decoder>> NewDecoder(const DecodeOptions& options) const = 0;
};

/// How a record names its schema. A record without a name has neither an id nor a GUID.
struct SchemaName {
  std::optional<int32_t> id;
  std::string guid;
  /// For Protobuf: the message's place in its file, and in the messages around it.
  std::vector<int> message;
  /// Where the record is from.
  std::string topic;
};

/// Where decoders get the schemas that records name. Thread-safe.
class WriterSchemas {
 public:
  using Answer = Result<std::shared_ptr<const WriterSchema>>;

  virtual ~WriterSchemas() = default;
  /// Empty while the schema is still being fetched. An error means that the record is to be
  /// rejected.
  virtual std::optional<Answer> Find(const SchemaName& name) = 0;
};

/// Decodes the records of one schema. It deals with the fields that the columns lack as `options`
/// say: it learns them, keeps them as the rest, or reports them. Errors: kInvalid.
Result<std::unique_ptr<Decoder>> MakeDecoderOf(std::shared_ptr<const WriterSchema> schema,
                                               const DecodeOptions& options);

/// Tells the options' learner of a record's fields. Returns whether the record must be deferred.
bool LearnFields(const DecodeOptions& options, const Schema& fields, bool are_declared);
/// Reports a field that no column reads, by its path from the top of the record.
void ReportPassedOver(const DecodeOptions& options, std::string_view path);

}  // namespace tailrace
