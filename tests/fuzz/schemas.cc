// Records whose columns are learned, and Protobuf.

#include <ranges>

#include <google/protobuf/message.h>

#include "common/row/row_converter.h"
#include "connectors/formats/column_learner.h"
#include "connectors/protobuf/proto_file.h"
#include "fuzz/fates.h"

namespace tailrace::fuzz {
namespace {

constexpr std::string_view kProto = R"(
  syntax = "proto3";
  import "google/protobuf/timestamp.proto";
  import "google/protobuf/wrappers.proto";
  import "google/type/date.proto";
  import "confluent/type/decimal.proto";
  message Row {
    enum Word { A = 0; B = 1; }
    message Place { float lat = 1; repeated sint32 marks = 2; }
    string text = 1;
    optional int64 number = 2;
    uint64 large = 3;
    double real = 4;
    bytes blob = 5;
    Word word = 6;
    repeated fixed32 counts = 7;
    repeated Place places = 8;
    Place place = 9;
    oneof choice { bool flag = 10; Place spot = 11; }
    google.protobuf.Timestamp time = 12;
    google.protobuf.Int32Value wrapped = 13;
    google.type.Date day = 14;
    confluent.type.Decimal price = 15;
    map<string, int32> tags = 16;
    Row next = 1000;
  })";

// As a daemon would, with a restart whenever a record is deferred.
void DeliverLearning(std::string_view record, std::vector<ColumnOptions>& columns) {
  constexpr int kMostRestarts = 4;
  for (int restarts = 0; restarts <= kMostRestarts; ++restarts) {
    DecodeOptions options{.columns = columns};
    options.learner =
        std::make_shared<ColumnLearner>(columns, columns.empty(), ColumnLearner::Rules{12});
    Fates fates(options);
    const Result<bool> delivered = Decoder::For(options).value()->Deliver({.raw = record}, fates);
    if (delivered) return;
    Require(options.learner->HasGrown(), "a record is deferred only for more columns");
    const Schema before = FieldsOf(std::exchange(columns, options.learner->Learned()));
    Require(RowConverter::For(before, FieldsOf(columns)).has_value(),
            "earlier rows fit the new columns");
  }
  Require(false, "a record stops asking for more columns");
}

}  // namespace

// Lines of JSON.
void Learning(std::string_view input) {
  std::vector<ColumnOptions> columns;
  for (const auto line : std::views::split(input, '\n') | std::views::take(8)) {
    const std::string padded =
        std::string(std::string_view(line)) + std::string(Decoder::kPadding, '\0');
    DeliverLearning(std::string_view(padded).substr(0, line.size()), columns);
  }
}

void Protobuf(std::string_view input) {
  static const protobuf::MessageType kType = [] {
    const auto file = protobuf::ProtoFile::Compile({{"row.proto", std::string(kProto)}}).value();
    return protobuf::MessageType{file, file->MessageNamed("Row").value()};
  }();
  static const auto kSchema = protobuf::WriterSchemaOf(kType);
  static const DecodeOptions kAll{RecordFormat::kProtobuf, ColumnsNamedAs(kSchema->Fields({}))};
  // libprotobuf writes a map's entries in no set order, and only some texts are its JSON.
  static const DecodeOptions kOrdered{kAll.format, {kAll.columns.begin(), kAll.columns.end() - 2}};
  static const auto kAllDecoder = MakeDecoderOf(kSchema, kAll).value();
  static const auto kDecoder = MakeDecoderOf(kSchema, kOrdered).value();
  FateOf(*kAllDecoder, kAll, input);

  const auto message = kType.file->NewMessage(*kType.descriptor);
  if (!message->ParsePartialFromString(input)) return;
  const Fates direct = FateOf(*kDecoder, kOrdered, input);
  Require(FateOf(*kDecoder, kOrdered, message->SerializePartialAsString()).seen == direct.seen,
          "a record means what libprotobuf takes it for");
}

}  // namespace tailrace::fuzz
