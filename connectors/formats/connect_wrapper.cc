#include "connectors/formats/connect_wrapper.h"

#include <string>

#include <simdjson.h>

#include "connectors/formats/decoder.h"

namespace tailrace {
namespace {

constexpr std::string_view kWrapperSpace = " \t\r\n";

std::string_view WithoutSpace(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kWrapperSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kWrapperSpace) + 1);
}

}  // namespace

struct ConnectWrapper::State {
  simdjson::ondemand::parser parser;
  /// All that came before the last payload. The schema is most of a record, and seldom changes.
  std::string head;
  size_t schema_at = 0;
  size_t schema_size = 0;
};

ConnectWrapper::ConnectWrapper() : state_(std::make_unique<State>()) {}
ConnectWrapper::~ConnectWrapper() = default;

std::optional<ConnectWrapper::Parts> ConnectWrapper::Open(std::string_view record) {
  record = WithoutSpace(record);
  const auto& [parser, head, schema_at, schema_size] = *state_;
  if (!head.empty() && record.size() > head.size() && record.starts_with(head) &&
      record.ends_with('}')) {
    return Parts{record.substr(schema_at, schema_size),
                 WithoutSpace(record.substr(head.size(), record.size() - head.size() - 1))};
  }
  return MayBeOne(record) ? Parse(record) : Parts{{}, record};
}

bool ConnectWrapper::MayBeOne(std::string_view record) {
  const std::string_view inside = record.substr(std::min(record.find('"'), record.size()));
  return inside.starts_with(R"("schema")") || inside.starts_with(R"("payload")");
}

std::optional<ConnectWrapper::Parts> ConnectWrapper::Parse(std::string_view record) {
  simdjson::ondemand::document document;
  simdjson::ondemand::object object;
  Parts parts;
  if (state_->parser.iterate(record, record.size() + Decoder::kPadding).get(document) != 0 ||
      document.get_object().get(object) != 0)
    return std::nullopt;
  // In one pass, since simdjson's search by name trusts the JSON that it has skipped.
  for (auto entry : object) {
    simdjson::ondemand::field field;
    if (std::move(entry).get(field) != 0) return std::nullopt;
    const bool is_schema = field.escaped_key() == "schema";
    std::string_view& part = is_schema ? parts.schema : parts.payload;
    if ((!is_schema && field.escaped_key() != "payload") || !part.empty() ||
        field.value().raw_json().get(part) != 0)
      return std::nullopt;
  }
  if (parts.schema.empty() || parts.payload.empty()) return std::nullopt;
  parts = {WithoutSpace(parts.schema), WithoutSpace(parts.payload)};
  const bool ends_with_payload = WithoutSpace({parts.payload.end(), record.end()}) == "}";
  state_->head = ends_with_payload ? std::string(record.begin(), parts.payload.begin()) : "";
  state_->schema_at = parts.schema.begin() - record.begin();
  state_->schema_size = parts.schema.size();
  return parts;
}

}  // namespace tailrace
