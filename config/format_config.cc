// The formats of records, and where their schemas are.

#include "common/base/redaction.h"
#include "config/parts.h"

namespace tailrace {
namespace {

Status ParseRegistryAccess(const Node& node, const Section& keys, RegistryOptions& options) {
  if (const Node* url = keys.Find("registry")) options.url = TRY(ParseUrl(*url));
  TRY(keys.Optional("username", &Node::Text, options.username));
  TRY(keys.Optional("password", &Node::Text, options.password));
  TRY(keys.Optional("token", &Node::Text, options.token));
  TRY(keys.Optional("ca_file", &Node::Path, options.ca_file));
  TRY(keys.Optional("certificate_file", &Node::Path, options.certificate_file));
  TRY(keys.Optional("key_file", &Node::Path, options.key_file));
  OAuthClient& oauth = options.oauth;
  if (const Node* uri = keys.Find("token_uri")) oauth.token_uri = TRY(ParseUrl(*uri));
  TRY(keys.Optional("client_id", &Node::Text, oauth.client_id));
  TRY(keys.Optional("client_secret", &Node::Text, oauth.client_secret));
  TRY(keys.Optional("scope", &Node::Text, oauth.scope));
  for (const std::string& secret : {options.password, options.token, oauth.client_secret})
    RegisterSecret(secret, "[hidden]");
  if (oauth.client_id.empty() != oauth.client_secret.empty() ||
      oauth.client_id.empty() != oauth.token_uri.empty())
    return node.Wrong(
        "OAuth2 needs `token_uri`, `client_id` and `client_secret`. Add what is missing");
  if (const Node* headers = keys.Find("headers")) {
    for (const auto& [name, value] : TRY(headers->MapEntries()))
      TRY(AddHttpHeader(name, value, options.headers));
  }
  TRY(keys.Optional("context", &Node::Text, options.context));
  if (!options.context.empty() && options.context[0] != '.') options.context.insert(0, ".");
  return {};
}

// The settings for a key start with `prefix`.
Status ParseSchemaChoice(const Section& keys, const std::string& prefix, bool is_sink,
                         RegistryOptions& options) {
  const bool is_avro = options.section == "avro";
  TRY(keys.Optional(prefix + "subject", &Node::Text, options.subject));
  if (const Node* other = keys.Find(prefix + (is_avro ? "message" : "record")))
    return other->Wrong("this is for the other format. Use `{}{}`", prefix,
                        is_avro ? "record" : "message");
  TRY(keys.Optional(prefix + (is_avro ? "record" : "message"), &Node::Text, options.name));
  if (const Node* schema = keys.Find(prefix + "schema")) {
    options.uses_latest = schema->IndexAmong({"latest"}).has_value();
    if (!options.uses_latest) options.file = TRY(schema->Path());
    if (options.uses_latest && !is_avro && !is_sink)
      return schema->Wrong("a source takes the schema that each record names. Remove this");
  }
  if (const Node* folders = keys.Find("import_paths")) {
    for (const Node& folder : folders->Items())
      options.import_folders.push_back(TRY(folder.Path()));
  }
  if (const Node* may = keys.Find("register"); may != nullptr && !is_sink)
    return may->Wrong("a source takes the schema that each record names. Remove this");
  return keys.Optional("register", &Node::Bool, options.may_register);
}

Result<RegistryOptions> ParseRegistry(const Section& section, RecordFormat format, bool is_key,
                                      bool is_sink) {
  const Node* kafka = section.Find("kafka");
  if (kafka == nullptr || (format != RecordFormat::kAvro && format != RecordFormat::kProtobuf))
    return {};
  const bool is_avro = format == RecordFormat::kAvro;
  RegistryOptions options{is_avro ? "avro" : "protobuf"};
  const Node* node = section.Find(options.section);
  if (node != nullptr) {
    const Section keys = TRY(node->AsSection(
        {"registry",   "username",   "password",    "token",         "ca_file", "certificate_file",
         "key_file",   "token_uri",  "client_id",   "client_secret", "scope",   "headers",
         "context",    "subject",    "schema",      "record",        "message", "key_subject",
         "key_schema", "key_record", "key_message", "import_paths",  "register"}));
    TRY(ParseRegistryAccess(*node, keys, options));
    TRY(ParseSchemaChoice(keys, is_key ? "key_" : "", is_sink, options));
  }
  if (!options.url.empty() || (!is_avro && !options.file.empty())) return options;
  const Node* named = is_key ? nullptr : section.Find("format");
  const Node& place = named == nullptr ? *kafka : *named;
  if (is_avro) return place.Wrong("Avro needs a schema registry. Add `avro: {{registry: URL}}`");
  return place.Wrong(
      "Protobuf needs a schema. Add `protobuf: {{registry: URL}}`, or `protobuf: {{{}schema: "
      "FILE.proto}}`",
      is_key ? "key_" : "");
}

}  // namespace

Status ParseRecordFormat(const Section& section, std::string_view key, RecordFormat& format) {
  // This may stand beside `format`, or beside the `key` under `kafka`.
  const Node* kafka = section.Find("kafka");
  const Section inner = kafka == nullptr ? section : Section(*kafka, TRY(kafka->MapEntries()));
  const Node* node = section.Find(key) == nullptr ? inner.Find(key) : section.Find(key);
  if (node == nullptr) return {};
  format = static_cast<RecordFormat>(
      TRY(node->IndexAmong({"json", "csv", "avro", "parquet", "protobuf", "raw"})));
  if (format == RecordFormat::kParquet && kafka != nullptr)
    return node->Wrong(
        "Parquet is for files. Kafka's records are JSON, CSV, Avro, Protobuf or raw");
  if (kafka == nullptr && (format == RecordFormat::kProtobuf || key != "format"))
    return node->Wrong("this is for Kafka's records. Files are JSON, CSV or Parquet");
  return {};
}

Result<std::pair<RegistryOptions, RegistryOptions>> ParseRegistries(const Section& section,
                                                                    RecordFormat format,
                                                                    RecordFormat key_format,
                                                                    bool is_sink) {
  for (const auto& [key, wanted] :
       {std::pair("avro", RecordFormat::kAvro), std::pair("protobuf", RecordFormat::kProtobuf)}) {
    const Node* node = section.Find(key);
    if (node != nullptr && format != wanted && key_format != wanted)
      return node->Wrong("these settings need `format: {}`", key);
    if (node != nullptr && section.Find("kafka") == nullptr)
      return node->Wrong("these settings are for Kafka's records. Remove them");
  }
  RegistryOptions of_values = TRY(ParseRegistry(section, format, false, is_sink));
  RegistryOptions of_keys = TRY(ParseRegistry(section, key_format, true, is_sink));
  return std::pair(std::move(of_values), std::move(of_keys));
}

}  // namespace tailrace
