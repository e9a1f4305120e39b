#include "daemon/testing/raw_records.h"

#include "connectors/formats/decoder.h"
#include "connectors/kafka/schema_registry.h"

namespace tailrace {
namespace {

struct InputCollector : RecordConsumer {
  Result<bool> OnRow(const Record& record, TupleView row) override {
    Add(record).tuple = row.Encoded();
    return true;
  }
  Result<bool> OnRejected(const Record& record, const Rejection& rejection) override {
    Add(record).rejection = rejection;
    return true;
  }
  TestDriver::Input& Add(const Record& record) {
    inputs.push_back({.is_tombstone = record.is_tombstone, .raw = record.Shown()});
    return inputs.back();
  }

  std::vector<TestDriver::Input> inputs;
};

Result<std::shared_ptr<WriterSchemas>> SchemasInFile(const RegistryOptions& options,
                                                     RecordFormat format, bool are_of_keys) {
  if (format == RecordFormat::kAvro || format == RecordFormat::kParquet ||
      (format == RecordFormat::kProtobuf && options.file.empty())) {
    return Invalid(
        "a test decodes JSON, CSV, raw records, and Protobuf by its file. It asks no registry, and "
        "reads no files. Use `send`");
  }
  return MakeWriterSchemas(options, format, are_of_keys, "", nullptr);
}

}  // namespace

Result<std::vector<TestDriver::Input>> DecodeRecords(std::span<const TestRecord> records,
                                                     const SourceConfig& source,
                                                     int64_t first_offset, Micros now) {
  const auto* kafka = std::get_if<KafkaSourceOptions>(&source.connector);
  if (kafka == nullptr && !std::holds_alternative<FileSourceOptions>(source.connector))
    return Invalid("only topics and files have records. Use `send`");
  DecodeOptions options = source.decode;
  options.csv.header &= kafka == nullptr;
  options.schemas = TRY(SchemasInFile(options.registry, options.format, false));
  options.key_schemas = TRY(SchemasInFile(options.key_registry, options.key_format, true));
  const std::unique_ptr<Decoder> decoder = TRY(Decoder::For(options));
  if (decoder->HasHeader() && !records.empty()) {
    TRY(decoder->ReadHeader(records.front().value.value_or("") + '\n'));
    records = records.subspan(1);
  }

  const std::string topic = kafka == nullptr || kafka->topics.empty() ? "" : kafka->topics[0];
  Partition partition{{.name = "0"}};
  InputCollector collector;
  for (const TestRecord& given : records) {
    RecordMetadata metadata{.topic = topic, .time = given.time.value_or(now)};
    for (const auto& [name, value] : given.headers) metadata.headers.push_back({name, value});
    const std::string padded = given.value.value_or("") + std::string(Decoder::kPadding, ' ');
    TRY(decoder->Deliver({.partition = &partition,
                          .position = first_offset++,
                          .raw = {padded.data(), padded.size() - Decoder::kPadding},
                          .key = given.key,
                          .is_tombstone = !given.value,
                          .metadata = &metadata},
                         collector));
  }
  return std::move(collector.inputs);
}

}  // namespace tailrace
