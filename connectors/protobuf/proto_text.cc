#include <array>

#include "common/row/portable_name.h"
#include "connectors/protobuf/proto_file.h"

namespace tailrace::protobuf {
namespace {

// Dates and decimals are text, which every reader takes without another file.
constexpr std::array kProtoTypes = {
    "bool",  "int32",  "int64",  "string", "google.protobuf.Timestamp",
    "float", "double", "string", "string", "bytes"};

Result<std::string> FieldLineOf(const Field& field, size_t number, const std::string& nested) {
  const Type& type = field.type;
  const bool is_many = type.kind == TypeKind::kList || type.kind == TypeKind::kMap;
  const Type& one = is_many ? type.children.back().type : type;
  if (one.IsNested() && one.kind != TypeKind::kStruct) {
    return Invalid("Protobuf has no type for the {} of '{}'. Leave it out of `kafka.columns`",
                   ToString(type), field.name);
  }
  const std::string name = one.IsNested() ? nested : kProtoTypes.at(static_cast<size_t>(one.kind));
  if (type.kind != TypeKind::kMap) {
    return fmt::format("{} {} {} = {};", is_many ? "repeated" : "optional", name, field.name,
                       number);
  }
  const TypeKind key = type.TypeAt(0).kind;
  return fmt::format("map<{}, {}> {} = {};",
                     key <= TypeKind::kInt64 ? kProtoTypes.at(static_cast<size_t>(key)) : "string",
                     name, field.name, number);
}

Result<std::string> MessageTextOf(const Schema& fields, const std::string& name,
                                  const std::string& indent) {
  std::string lines;
  std::string messages;
  for (size_t i = 0; i < fields.size(); ++i) {
    const std::string nested = fields[i].name + "_Struct";
    lines += fmt::format("{}  {}\n", indent, TRY(FieldLineOf(fields[i], i + 1, nested)));
    const Type* type = &fields[i].type;
    if (type->IsNested() && type->kind != TypeKind::kStruct) type = &type->children.back().type;
    if (type->IsNested()) messages += TRY(MessageTextOf(type->children, nested, indent + "  "));
  }
  return fmt::format("{0}message {1} {{\n{2}{3}{0}}}\n", indent, name, lines, messages);
}

}  // namespace

Result<std::string> SchemaTextOf(const Schema& columns, const std::string& name) {
  const std::string full = name.empty() ? "tailrace.Row" : name;
  const size_t last = full.rfind('.') + 1;
  const std::string message = TRY(MessageTextOf(WithPortableNames(columns), full.substr(last), ""));
  return fmt::format(
      "syntax = \"proto3\";\n{}{}\n{}",
      last == 0 ? "" : fmt::format("package {};\n", full.substr(0, last - 1)),
      message.contains("google.protobuf.") ? "import \"google/protobuf/timestamp.proto\";\n" : "",
      message);
}

}  // namespace tailrace::protobuf
