#include "connectors/formats/connect_decoders.h"

#include <algorithm>

#include "connectors/formats/connect_types.h"
#include "connectors/formats/json_decoder.h"
#include "connectors/formats/writer_schema.h"

namespace tailrace {
namespace {

// In a change event, only the row has the database's types.
DecodeOptions SpelledAsConnect(const Json& schema, DecodeOptions options) {
  for (ColumnOptions& column : options.columns) {
    if (!column.IsInValue()) continue;
    if (!options.is_change_event || column.path[0] == "after" || column.path[0] == "before")
      SpellAsConnect(schema, column, !options.is_change_event);
  }
  return options;
}

class ConnectSchema : public WriterSchema {
 public:
  explicit ConnectSchema(Json schema)
      : schema_(std::move(schema)), fields_(TypeOfConnect(schema_).children) {}

  Schema Fields(const Member& /*root*/) const override { return fields_; }

  Result<std::unique_ptr<Decoder>> NewDecoder(const DecodeOptions& options) const override {
    return MakeJsonDecoder(SpelledAsConnect(schema_, options), false);
  }

 private:
  Json schema_;
  Schema fields_;
};

}  // namespace

std::unique_ptr<ConnectDecoders> ConnectDecoders::ForPayloads(DecodeOptions options) {
  const auto is_under = [](const char* key) {
    return [key](const ColumnOptions& column) {
      return column.IsInValue() && !column.is_learned && !column.path.empty() &&
             column.path[0] == key;
    };
  };
  if (std::ranges::any_of(options.columns, is_under("schema"))) return nullptr;
  for (ColumnOptions& column : options.columns) {
    if (!is_under("payload")(column)) continue;
    if (column.path.size() == 1) return nullptr;
    column.path.erase(column.path.begin());
  }
  return std::make_unique<ConnectDecoders>(std::move(options));
}

Result<Decoder*> ConnectDecoders::For(std::string_view schema) {
  constexpr size_t kMostSchemas = 64;
  if (last_ != nullptr && schema == last_->first) return last_->second.get();
  last_ = nullptr;
  if (decoders_.size() >= kMostSchemas) decoders_.clear();
  auto found = decoders_.find(schema);
  if (found == decoders_.end()) {
    const auto make = [&]() -> Result<std::unique_ptr<Decoder>> {
      Json parsed = schema.empty() ? Json() : ParseJson(schema);
      if (!parsed.contains("fields") || parsed.value("type", "") != "struct") return nullptr;
      return MakeDecoderOf(std::make_shared<ConnectSchema>(std::move(parsed)), options_);
    };
    found = decoders_.emplace(schema, TRY(CatchJsonErrors("the record's schema", make))).first;
  }
  last_ = &*found;
  return last_->second.get();
}

DecodeOptions WithoutConnectSchema(DecodeOptions options) {
  return SpelledAsConnect(Json(), std::move(options));
}

}  // namespace tailrace
