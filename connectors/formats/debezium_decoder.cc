#include "connectors/formats/debezium_decoder.h"

#include <algorithm>

#include "common/base/utf8.h"
#include "connectors/formats/connect_decoders.h"
#include "connectors/formats/framed_decoder.h"
#include "connectors/formats/json_decoder.h"

namespace tailrace {
namespace {

// What Debezium puts in place of a large value that PostgreSQL has left out of its log. The others
// are its base64, and what stands for it in an array of UUIDs and in an hstore.
constexpr auto kUnavailable = std::to_array<std::string_view>(
    {"__debezium_unavailable_value",
     "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==", "b68a35a7-17ad-35b3-af2a-ae46edb4545a",
     R"({"__debezium_unavailable_value":"__debezium_unavailable_value"})"});

bool IsUnavailable(TupleView tuple, size_t field, const Type& type) {
  if (type.FitsSlot() || tuple.IsNull(field)) return false;
  if (!type.IsNested()) return std::ranges::contains(kUnavailable, tuple.Text(field));
  const TupleView items = tuple.Nested(field);
  const std::string_view bytes = kUnavailable[0];
  // An array of integers gets the text's bytes.
  bool has_bytes = type.kind == TypeKind::kList && items.Count() == bytes.size();
  for (size_t i = 0; i < items.Count(); ++i) {
    if (IsUnavailable(items, i, type.TypeAt(i))) return true;
    has_bytes = has_bytes && items.Int(i) == bytes[i];
  }
  return has_bytes;
}

class DebeziumDecoder : public Decoder {
 public:
  explicit DebeziumDecoder(const DecodeOptions& options)
      : Decoder(options.columns),
        options_(options.debezium.value_or(DebeziumOptions())),
        envelope_(options) {
    envelope_.columns.clear();
    envelope_.debezium.reset();
    envelope_.is_change_event = true;
    AddField({.field = {"op"}}, {"op"});
    for (const ColumnOptions& column : columns_) {
      Fields& fields = fields_.emplace_back();
      if (column.from == RecordPart::kChange || column.from == RecordPart::kRest)
        fields.after = fields.before = AddField(column, column.path);
      if (column.from != RecordPart::kValue) continue;
      std::vector<std::string> path = column.path;
      path.insert(path.begin(), "after");
      fields.after = AddField(column, path);
      path[0] = "before";
      fields.before = AddField(column, path);
    }
  }

  Status Prepare() {
    const bool is_json = envelope_.format == RecordFormat::kJson;
    if (is_json) connect_.emplace(envelope_);
    plain_ = TRY(is_json ? MakeJsonDecoder(WithoutConnectSchema(envelope_), false)
                         : MakeFramedDecoder(envelope_));
    return {};
  }

  Result<bool> Deliver(const Record& record, RecordConsumer& consumer) override {
    if (record.is_tombstone) return Decoder::Deliver(record, consumer);
    row_.Reset(columns_.size());
    record_ = &record;
    op_ = kNoChange;
    if (!Decode(record.raw)) return DeliverRejection(record, consumer);
    if (op_ == kNoChange) return true;
    Record change = record;
    change.is_tombstone = op_ == 'd';
    return DeliverDecoded(change, consumer);
  }

 private:
  static constexpr char kNoChange = 0;
  /// Where a column is among the envelope's.
  struct Fields {
    size_t after = 0;
    size_t before = 0;
  };

  // Returns its index. Columns that read the same value as the same type share one.
  size_t AddField(ColumnOptions column, std::vector<std::string> path) {
    std::vector<ColumnOptions>& all = envelope_.columns;
    const auto same = std::ranges::find_if(all, [&](const ColumnOptions& other) {
      return other.path == path && other.field.type == column.field.type;
    });
    if (same != all.end()) return same - all.begin();
    column.path = std::move(path);
    if (column.from != RecordPart::kRest) column.from = RecordPart::kValue;
    column.required = false;
    all.push_back(std::move(column));
    return all.size() - 1;
  }

  bool Decode(std::string_view record) override {
    Decoder* decoder = plain_.get();
    if (connect_) {
      const std::optional<ConnectWrapper::Parts> parts = connect_->Open(record);
      if (!parts) return Reject("", "the record is not valid JSON with a `schema` and a `payload`");
      record = parts->payload;
      // This is how a file shows the tombstone that follows each delete.
      if (record == "null") return true;
      const Result<Decoder*> chosen = connect_->For(parts->schema);
      if (!chosen) return Reject("", chosen.error().message);
      if (*chosen != nullptr) decoder = *chosen;
    }
    if (const std::optional<TupleView> envelope = DecodeApart(*decoder, record))
      return ReadEnvelope(*envelope);
    const auto is_in_record = [&](std::string_view text) { return record.contains(text); };
    if (!rejection_.field.empty() && std::ranges::any_of(kUnavailable, is_in_record))
      return Unavailable("");
    return false;
  }

  // Returns whether it gives a row or is to be skipped.
  bool ReadEnvelope(TupleView envelope) {
    const std::string_view op = envelope.IsNull(0) ? "" : envelope.Text(0);
    // `m` is a message that an application has put in the database's log.
    if (op == "m" || (op == "t" && options_.skips_truncates)) return true;
    if (op == "t") return Truncated();
    if (op.empty()) {
      return Reject(
          "",
          "the record has no `op`, so it is no change event (if the connector unwraps "
          "its events, remove `envelope`; if a file wraps them in an object, set `json.records`)");
    }
    if (op.size() > 1 || !std::string_view("rcud").contains(op))
      return Reject("",
                    fmt::format("its `op` is '{}', which is none of r, c, u and d", Excerpt(op)));
    op_ = op.front();
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (columns_[i].from < RecordPart::kRest) continue;
      const size_t field = op_ == 'd' ? fields_[i].before : fields_[i].after;
      const auto& [name, type] = columns_[i].field;
      if (!IsUnavailable(envelope, field, type)) {
        CopyField(envelope, field, type, row_, i);
      } else if (op_ != 'd') {
        return Unavailable(name);
      }
    }
    return true;
  }

  bool Truncated() {
    rejection_ = {"",
                  "the database's table was truncated, and that has no order among the changes in "
                  "other partitions. To get an exact copy, take a new snapshot into a new topic "
                  "and a new table. To keep the old rows and go on, set `debezium: {on_truncate: "
                  "skip}`",
                  true};
    return false;
  }

  bool Unavailable(const std::string& column) {
    rejection_ = {column,
                  "PostgreSQL left a large, unchanged value (TOAST) out of this change. Run ALTER "
                  "TABLE ... REPLICA IDENTITY FULL there",
                  !options_.rejects_unavailable};
    if (rejection_.is_fatal) {
      rejection_.reason +=
          ". To get past the changes that were logged before, set `debezium: {on_unavailable: "
          "reject}`, and update their rows once more";
    }
    return false;
  }

  DebeziumOptions options_;
  /// Its columns are `op`, and then those that `fields_` points to.
  DecodeOptions envelope_;
  std::vector<Fields> fields_;
  /// For Avro, and for JSON without a schema.
  std::unique_ptr<Decoder> plain_;
  std::optional<ConnectDecoders> connect_;
  char op_ = kNoChange;
};

}  // namespace

Result<std::unique_ptr<Decoder>> MakeDebeziumDecoder(const DecodeOptions& options) {
  auto decoder = std::make_unique<DebeziumDecoder>(options);
  TRY(decoder->Prepare());
  return decoder;
}

}  // namespace tailrace
