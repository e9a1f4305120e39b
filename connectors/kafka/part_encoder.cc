#include "connectors/kafka/part_encoder.h"

#include <bit>
#include <ranges>

#include "common/base/waker.h"
#include "connectors/formats/avro_bytes.h"
#include "connectors/formats/avro_encoder.h"
#include "connectors/kafka/registry_client.h"
#include "connectors/protobuf/proto_file.h"
#include "connectors/storage/local_storage.h"

namespace tailrace {
namespace {

constexpr int kRegistryAttempts = 5;

}  // namespace

void AppendRawValue(TupleView row, size_t field, const Type& type, ByteBuffer& out) {
  type.kind == TypeKind::kBinary ? out.Append(row.Text(field))
                                 : AppendPlainValue(row, field, type, out);
}

PartEncoder::PartEncoder(Options options, Schema schema)
    : options_(std::move(options)),
      schema_(std::move(schema)),
      text_(options_.format, schema_, options_.escapes_formulas) {}

Result<PartEncoder> PartEncoder::For(const Schema& input, Options options) {
  Schema schema = options.columns.empty() ? input : Schema();
  for (const std::string& name : options.columns) {
    if (FindColumn(schema, name)) return Invalid("it names '{}' twice. Remove one", name);
    schema.push_back(input[TRY(FindColumn(input, name))]);
  }
  PartEncoder part(std::move(options), schema);
  const RecordFormat format = part.options_.format;
  if (format == RecordFormat::kRaw) {
    if (schema.size() != 1) return Invalid("the format `raw` takes one column. Name just one");
    part.raw_field_ = TRY(FindColumn(input, schema[0].name));
  } else if (schema != input) {
    part.projection_ = TRY(RowConverter::For(input, schema));
  }
  if ((format == RecordFormat::kAvro || format == RecordFormat::kProtobuf) &&
      !part.options_.registry.uses_latest)
    TRY(part.UseOwnSchema());
  return part;
}

Status PartEncoder::UseOwnSchema() {
  const RegistryOptions& registry = options_.registry;
  if (registry.file.empty()) {
    schema_text_ = options_.format == RecordFormat::kAvro
                       ? avro::SchemaTextOf(schema_, registry.name)
                       : TRY(protobuf::SchemaTextOf(schema_, registry.name));
    return UseSchema({{"the sink's schema", schema_text_}});
  }
  const Result<std::string> text = LocalStorage().Read(registry.file);
  if (!text) return Invalid("{}.schema: {}", registry.section, text.error().message);
  schema_text_ = *text;
  return At(registry.file, UseSchema({{"", schema_text_}}));
}

Status PartEncoder::UseSchema(const std::vector<std::pair<std::string, std::string>>& files) {
  const RegistryOptions& registry = options_.registry;
  if (options_.format == RecordFormat::kAvro) {
    const auto texts = std::views::values(files) | std::ranges::to<std::vector>();
    encoder_ = TRY(avro::MakeEncoder(schema_, TRY(avro::Definition::Parse(texts))));
    return {};
  }
  protobuf::MessageType type;
  type.file = TRY(registry.file.empty()
                      ? protobuf::ProtoFile::Compile(files)
                      : protobuf::ProtoFile::Load(registry.file, registry.import_folders));
  type.descriptor = TRY(type.file->MessageNamed(registry.name));
  message_place_ = type.Place();
  encoder_ = TRY(protobuf::MakeEncoder(schema_, std::move(type)));
  return {};
}

Result<int32_t> PartEncoder::FindSchemaId() {
  const RegistryOptions& registry = options_.registry;
  RegistryClient client(registry, options_.format);
  if (!registry.uses_latest) return client.FindId(registry.subject, schema_text_);
  const Result<RegisteredSchema> latest = client.FetchLatest(registry.subject);
  if (FailedWith(latest, ErrorKind::kNotFound))
    return Invalid("{}. Register one, or correct `{}.subject`", latest.error().message,
                   registry.section);
  TRY(At(fmt::format("the subject '{}'", registry.subject), UseSchema(TRY(latest).files)));
  return latest->id;
}

Status PartEncoder::Connect() {
  if (options_.registry.url.empty() || !prefix_.empty()) return {};
  Result<int32_t> id = FindSchemaId();
  for (int attempt = 1; attempt < kRegistryAttempts && FailedWith(id, ErrorKind::kFailed);
       ++attempt) {
    Sleep(250 * kMillisecond * attempt);
    id = FindSchemaId();
  }
  ByteBuffer prefix;
  prefix.Append('\0');
  prefix.AppendRaw(std::byteswap(TRY(std::move(id))));
  if (options_.format == RecordFormat::kProtobuf) {
    if (message_place_ == std::vector{0}) message_place_.clear();
    avro::AppendLong(std::ssize(message_place_), prefix);
    for (const int index : message_place_) avro::AppendLong(index, prefix);
  }
  prefix_ = prefix.View();
  return {};
}

// The schema that is made for Avro holds every row.
bool PartEncoder::MayReject() const {
  return options_.format == RecordFormat::kProtobuf || options_.registry.uses_latest ||
         !options_.registry.file.empty();
}

std::optional<Rejection> PartEncoder::Append(TupleView row, ByteBuffer& out) const {
  if (raw_field_) {
    AppendRawValue(row, *raw_field_, schema_[0].type, out);
    return std::nullopt;
  }
  if (projection_) {
    thread_local TupleWriter projected;
    row = projection_->Convert(row, projected);
  }
  if (!encoder_) {
    text_.Append(row, out);
    return std::nullopt;
  }
  out.Append(prefix_);
  return encoder_->Append(row, out);
}

}  // namespace tailrace
