#include "connectors/protobuf/proto_file.h"

#include <algorithm>
#include <filesystem>

#include <fmt/ranges.h>
#include <google/protobuf/compiler/importer.h>
#include <google/protobuf/descriptor_database.h>
#include <google/protobuf/dynamic_message.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include "common/base/limits.h"
#include "connectors/storage/local_storage.h"

namespace tailrace::protobuf {
namespace {

namespace pb = google::protobuf;

// A registry has these by itself, so schemas import them without a reference. Only what decides
// the encoding is declared.
const std::map<std::string, std::string>& BuiltInFiles() {
  static const std::map<std::string, std::string> kFiles = {
      {"confluent/meta.proto", R"(syntax = "proto3"; package confluent;)"},
      {"confluent/type/decimal.proto", R"(syntax = "proto3"; package confluent.type;
         message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; })"},
      {"google/type/date.proto", R"(syntax = "proto3"; package google.type;
         message Date { int32 year = 1; int32 month = 2; int32 day = 3; })"},
      {"google/type/timeofday.proto", R"(syntax = "proto3"; package google.type;
         message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3;
                             int32 nanos = 4; })"},
      {"google/type/money.proto", R"(syntax = "proto3"; package google.type;
         message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; })"},
      {"google/type/latlng.proto", R"(syntax = "proto3"; package google.type;
         message LatLng { double latitude = 1; double longitude = 2; })"}};
  return kFiles;
}

// Custom options say nothing of the encoding, and the files that declare them are often missing.
void DropCustomOptions(pb::Message& message) {
  const pb::Reflection& reflection = *message.GetReflection();
  std::vector<const pb::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const pb::FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr) continue;
    if (field->message_type() == pb::UninterpretedOption::descriptor()) {
      auto options =
          reflection.GetMutableRepeatedFieldRef<pb::UninterpretedOption>(&message, field);
      for (int i = options.size(); i-- > 0;) {
        pb::UninterpretedOption scratch;
        if (!options.Get(i, &scratch).name(0).is_extension()) continue;
        options.SwapElements(i, options.size() - 1);
        options.RemoveLast();
      }
    } else if (!field->is_repeated()) {
      DropCustomOptions(*reflection.MutableMessage(&message, field));
    } else {
      for (int i = 0; i < reflection.FieldSize(message, field); ++i)
        DropCustomOptions(*reflection.MutableRepeatedMessage(&message, field, i));
    }
  }
}

}  // namespace

struct ProtoFile::Parts : pb::io::ErrorCollector, pb::DescriptorPool::ErrorCollector {
  void RecordError(int line, pb::io::ColumnNumber /*column*/, absl::string_view message) override {
    if (error.empty()) error = fmt::format("line {}: {}", line + 1, message);
  }
  void RecordError(absl::string_view /*file*/, absl::string_view element,
                   const pb::Message* /*descriptor*/, ErrorLocation /*location*/,
                   absl::string_view message) override {
    if (error.empty()) error = fmt::format("{}: {}", element, message);
  }

  Result<std::string> TextOf(const std::string& name) const {
    if (given.contains(name)) return given.at(name);
    for (const std::string& folder : folders) {
      Result<std::string> text = LocalStorage().Read(fmt::format("{}/{}", folder, name));
      if (!FailedWith(text, ErrorKind::kNotFound)) return text;
    }
    if (BuiltInFiles().contains(name)) return BuiltInFiles().at(name);
    return Invalid("the file '{}' is missing", name);
  }

  Result<pb::FileDescriptorProto> Parse(const std::string& name) {
    pb::FileDescriptorProto parsed;
    const pb::FileDescriptor* known =
        name.starts_with("google/protobuf/")
            ? pb::DescriptorPool::generated_pool()->FindFileByName(name)
            : nullptr;
    if (known != nullptr) {
      known->CopyTo(&parsed);
      return parsed;
    }
    const std::string text = TRY(TextOf(name));
    const std::optional<std::string> bytes = text.contains(';') ? std::nullopt : ParseBase64(text);
    if (!bytes || !parsed.ParseFromString(*bytes)) {
      parsed.Clear();
      pb::io::ArrayInputStream input(text.data(), static_cast<int>(text.size()));
      pb::io::Tokenizer tokens(&input, this);
      pb::compiler::Parser parser;
      parser.RecordErrorsTo(this);
      if (!parser.Parse(&tokens, &parsed) || !error.empty()) return Invalid("{}: {}", name, error);
      DropCustomOptions(parsed);
    }
    parsed.set_name(name);
    return parsed;
  }

  std::map<std::string, std::string> given;
  std::vector<std::string> folders;
  std::vector<std::string> importing;
  std::string error;
  pb::DescriptorPool pool;
  const pb::FileDescriptor* file = nullptr;
  pb::DynamicMessageFactory factory;
};

ProtoFile::ProtoFile() : parts_(std::make_unique<Parts>()) {}
ProtoFile::~ProtoFile() = default;

Status ProtoFile::Build(const std::string& name) {
  Parts& parts = *parts_;
  parts.file = parts.pool.FindFileByName(name);
  if (parts.file != nullptr) return {};
  if (std::ranges::contains(parts.importing, name) || std::ssize(parts.importing) > kDeepestValue)
    return Invalid("the file '{}' imports itself", name);
  const pb::FileDescriptorProto parsed = TRY(parts.Parse(name));
  parts.importing.push_back(name);
  for (const std::string& imported : parsed.dependency()) TRY(Build(imported));
  parts.importing.pop_back();
  parts.file = parts.pool.BuildFileCollectingErrors(parsed, &parts);
  return parts.file == nullptr ? Invalid("{}: {}", name, parts.error) : Status();
}

Result<std::shared_ptr<const ProtoFile>> ProtoFile::Compile(
    const std::vector<std::pair<std::string, std::string>>& files) {
  std::shared_ptr<ProtoFile> compiled(new ProtoFile());
  compiled->parts_->given = {files.begin(), files.end()};
  TRY(compiled->Build(files.back().first));
  return compiled;
}

Result<std::shared_ptr<const ProtoFile>> ProtoFile::Load(const std::string& path,
                                                         const std::vector<std::string>& folders) {
  const std::filesystem::path file(path);
  std::shared_ptr<ProtoFile> compiled(new ProtoFile());
  compiled->parts_->folders = folders;
  compiled->parts_->folders.insert(compiled->parts_->folders.begin(), file.parent_path());
  const Status built = compiled->Build(file.filename());
  if (built) return compiled;
  return Invalid(
      "{}. Correct `protobuf.schema`, or name the folders of its imports in "
      "`protobuf.import_paths`",
      built.error().message);
}

Result<const pb::Descriptor*> ProtoFile::MessageAt(const std::vector<int>& place) const {
  const pb::Descriptor* message = nullptr;
  for (const int index : place) {
    if (message == nullptr) {
      if (index >= parts_->file->message_type_count()) break;
      message = parts_->file->message_type(index);
      continue;
    }
    // The entries of maps are nested types too, which the schema's text does not show.
    std::vector<const pb::Descriptor*> declared;
    for (int i = 0; i < message->nested_type_count(); ++i) {
      if (message->nested_type(i)->map_key() == nullptr)
        declared.push_back(message->nested_type(i));
    }
    message = index < std::ssize(declared) ? declared[index] : nullptr;
    if (message == nullptr) break;
  }
  if (message != nullptr) return message;
  return Invalid("it has no message at [{}]", fmt::join(place, ", "));
}

Result<const pb::Descriptor*> ProtoFile::MessageNamed(const std::string& name,
                                                      bool may_choose_first) const {
  const pb::FileDescriptor& file = *parts_->file;
  std::vector<std::string_view> names;
  names.reserve(file.message_type_count());
  for (int i = 0; i < file.message_type_count(); ++i) names.push_back(file.message_type(i)->name());
  if (name.empty() && (names.size() == 1 || (may_choose_first && !names.empty())))
    return file.message_type(0);
  for (const std::string& full : {fmt::format("{}.{}", file.package(), name), name}) {
    const pb::Descriptor* message = parts_->pool.FindMessageTypeByName(full);
    if (message != nullptr && message->file() == &file) return message;
  }
  return Invalid("{} has the messages {}. Name one in `protobuf.message`", file.name(),
                 fmt::join(names, ", "));
}

std::unique_ptr<pb::Message> ProtoFile::NewMessage(const pb::Descriptor& type) const {
  return std::unique_ptr<pb::Message>(parts_->factory.GetPrototype(&type)->New());
}

std::vector<int> MessageType::Place() const {
  std::vector<int> place;
  for (const pb::Descriptor* at = descriptor; at != nullptr; at = at->containing_type()) {
    int index = at->index();
    for (int i = 0; at->containing_type() != nullptr && i < at->index(); ++i)
      index -= at->containing_type()->nested_type(i)->map_key() == nullptr ? 0 : 1;
    place.insert(place.begin(), index);
  }
  return place;
}

}  // namespace tailrace::protobuf
