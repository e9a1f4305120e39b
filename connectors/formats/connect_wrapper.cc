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
  size_t fields = 0;
  if (state_->parser.iterate(record, record.size() + Decoder::kPadding).get(document) != 0 ||
      document.get_object().get(object) != 0 || object.count_fields().get(fields) != 0 ||
      fields != 2 || object["schema"].raw_json().get(parts.schema) != 0 ||
      object["payload"].raw_json().get(parts.payload) != 0) {
    return std::nullopt;
  }
  parts = {WithoutSpace(parts.schema), WithoutSpace(parts.payload)};
  const bool ends_with_payload = WithoutSpace({parts.payload.end(), record.end()}) == "}";
  state_->head = ends_with_payload ? std::string(record.begin(), parts.payload.begin()) : "";
  state_->schema_at = parts.schema.begin() - record.begin();
  state_->schema_size = parts.schema.size();
  return parts;
}

}  // namespace tailrace
