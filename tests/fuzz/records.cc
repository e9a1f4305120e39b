// Files and records as sources read them.

#include <vector>

#include "connectors/file/watched_files.h"
#include "connectors/formats/avro.h"
#include "connectors/formats/avro_decoder.h"
#include "connectors/formats/avro_encoder.h"
#include "connectors/formats/avro_input.h"
#include "engine/testing/memory_storage.h"
#include "fuzz/fates.h"

namespace tailrace::fuzz {
namespace {

std::vector<std::string> ReadFile(std::string_view bytes, const DecodeOptions& decode,
                                  size_t reopen_after) {
  constexpr size_t kMostRecords = 200;
  MemoryStorage storage;
  const FileSourceOptions options;
  SourceFile file;
  Fates fates(decode);
  while (fates.seen.size() < kMostRecords) {
    if (!file.open || fates.seen.size() == reopen_after) {
      file.open = (decode.format == RecordFormat::kAvro ? OpenAvroRows : OpenTextFile)(
          {file, storage, std::make_unique<FileInMemory>(std::string(bytes)), bytes.size(), true,
           options, decode, 1024});
    }
    if (file.open->Read(fates) != OpenFile::Outcome::kMore) break;
  }
  return fates.seen;
}

void CheckFile(std::string_view input, const DecodeOptions& decode) {
  const std::vector<std::string> whole = ReadFile(input, decode, 0);
  if (whole.empty()) return;
  Require(ReadFile(input, decode, 1 + (input.size() % whole.size())) == whole,
          "a restart in the middle of a file gives the same records");
}

// A schema that is not valid gives no row.
Fates DecodeAvro(const DecodeOptions& options, const std::string& text, std::string_view record) {
  const auto schema = avro::Definition::Parse({text});
  if (!schema) return Fates(options);
  // As its own reader's schema, so that its defaults are read too.
  const auto writer = avro::WriterSchemaOf(*schema, *schema);
  const DecodeOptions whole{options.format, ColumnsNamedAs(writer->Fields({}))};
  if (const auto decoder = MakeDecoderOf(writer, whole)) FateOf(**decoder, whole, record);
  const avro::Node& root = (*schema)->Root();
  for (size_t field = 0; field < root.defaults.size(); ++field) {
    const std::optional<std::string> value = avro::DefaultOf(root, field);
    if (value) avro::ValueInput(*value).Skip(*root.parts[field]);
  }
  return FateOf(*MakeDecoderOf(writer, options).value(), options, record);
}

}  // namespace

void Csv(std::string_view input) {
  static const DecodeOptions kOptions = OptionsFor(RecordFormat::kCsv, kSimpleColumns);
  CheckFile(input, kOptions);
}

void JsonFile(std::string_view input) {
  static const DecodeOptions kOptions =
      OptionsFor(RecordFormat::kJson, fmt::format("{}{}", kSimpleColumns, kNestedColumns));
  CheckFile(input, kOptions);
}

// A container file; or a schema, a zero, and a record.
void Avro(std::string_view input) {
  static const DecodeOptions kOptions =
      OptionsFor(RecordFormat::kAvro, fmt::format("{}{}", kSimpleColumns, kNestedColumns));
  if (avro::IsContainer(input)) {
    std::ignore = avro::ReadContainer("input", input);
    return CheckFile(input, kOptions);
  }
  const size_t start = std::min(input.find('\0'), input.size());
  const Fates first = DecodeAvro(kOptions, std::string(input.substr(0, start)),
                                 input.substr(std::min(start + 1, input.size())));
  if (first.last_row.empty()) return;
  static const std::string kOwnSchema = avro::SchemaTextOf(FieldsOf(kOptions.columns));
  static const auto kEncoder =
      avro::MakeEncoder(FieldsOf(kOptions.columns), avro::Definition::Parse({kOwnSchema}).value())
          .value();
  ByteBuffer written;
  Require(!kEncoder->Append(TupleView(first.last_row), written), "its own schema holds a row");
  Require(DecodeAvro(kOptions, kOwnSchema, written.View()).seen == first.seen,
          "a row reads back as it was written");
}

void Times(std::string_view input) {
  for (const EpochUnit unit : {EpochUnit::kSeconds, EpochUnit::kMillis, EpochUnit::kNanos}) {
    if (const std::optional<Micros> time = ParseTimestamp(input, unit))
      Require(ParseTimestamp(FormatTimestamp(*time), unit) == time,
              "a time reads back from its text");
  }
  if (const std::optional<int64_t> days = ParseDate(input))
    Require(ParseDate(FormatDate(*days)) == days, "a date reads back from its text");
  if (const std::optional<int64_t> days = ParseDate(input)) {
    Require(ParseDate(input, DateOrder::kDayFirst) == days ||
                ParseDate(input, DateOrder::kMonthFirst) == days,
            "a date that needs no order has one");
  }
  if (const std::optional<Int128> unscaled = ParseDecimal(input, 38, 9))
    Require(ParseDecimal(FormatDecimal(*unscaled, 9), 38, 9) == unscaled,
            "a decimal reads back from its text");
  if (const std::optional<std::string> bytes = ParseBase64(input))
    Require(ParseBase64(FormatBase64(*bytes)) == bytes, "bytes read back from their text");
}

}  // namespace tailrace::fuzz
