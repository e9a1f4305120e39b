#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "connectors/formats/record_encoder.h"
#include "connectors/formats/writer_schema.h"

namespace google::protobuf {
class Descriptor;
class Message;
}  // namespace google::protobuf

namespace tailrace::protobuf {

/// A compiled `.proto` file, with all that it imports. Thread-safe.
class ProtoFile {
 public:
  /// Each is a name and a file's text, or the base64 of its descriptor. The last is the file
  /// itself. Google's well-known files and Confluent's need not be given. Errors: kInvalid.
  static Result<std::shared_ptr<const ProtoFile>> Compile(
      const std::vector<std::pair<std::string, std::string>>& files);
  /// Imports are looked for in the file's own folder, and then in the others.
  static Result<std::shared_ptr<const ProtoFile>> Load(const std::string& path,
                                                       const std::vector<std::string>& folders);
  ~ProtoFile();

  /// By its place, as SchemaName has it. Errors: kInvalid.
  Result<const google::protobuf::Descriptor*> MessageAt(const std::vector<int>& place) const;
  /// With or without its package. An empty name stands for the file's only message, or with
  /// `may_choose_first` for its first.
  Result<const google::protobuf::Descriptor*> MessageNamed(const std::string& name,
                                                           bool may_choose_first = false) const;
  std::unique_ptr<google::protobuf::Message> NewMessage(
      const google::protobuf::Descriptor& type) const;

 private:
  struct Parts;

  ProtoFile();
  Status Build(const std::string& name);

  std::unique_ptr<Parts> parts_;
};

/// One message type, with the file that keeps it alive.
struct MessageType {
  std::shared_ptr<const ProtoFile> file;
  const google::protobuf::Descriptor* descriptor = nullptr;

  /// As SchemaName has it.
  std::vector<int> Place() const;
};

std::shared_ptr<const WriterSchema> WriterSchemaOf(MessageType type);

/// Fields take the columns of their names. Errors: kInvalid names a column that does not fit.
Result<std::unique_ptr<RecordEncoder>> MakeEncoder(const Schema& columns, MessageType type);
/// A `.proto` file whose first message holds the columns, numbered in their order. `name` is the
/// message's, with its package, or empty. Errors: kInvalid for a list or map within another.
Result<std::string> SchemaTextOf(const Schema& columns, const std::string& name);

}  // namespace tailrace::protobuf
