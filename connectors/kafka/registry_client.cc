#include "connectors/kafka/registry_client.h"

#include <algorithm>
#include <ranges>

#include "common/base/utf8.h"
#include "connectors/web/percent_encoding.h"

namespace tailrace {
namespace {

constexpr size_t kMostReferences = 1000;
// The registry's own codes, in the body of a reply.
constexpr int kNoSuchSubject = 40401;
constexpr int kNoSuchSchema = 40403;

bool SaysMissing(const Json& reply) {
  const int code = reply.at("error_code");
  return code >= kNoSuchSubject && code <= kNoSuchSchema;
}

}  // namespace

std::vector<std::string> RegisteredSchema::Texts() const {
  return std::views::values(files) | std::ranges::to<std::vector>();
}

// A GET, or with a body a POST.
Result<HttpAnswer> RegistryClient::Call(const std::string& path, const std::string& body) {
  std::vector<std::string> headers = {"Content-Type: application/vnd.schemaregistry.v1+json"};
  for (const auto& [name, value] : options_.headers)
    headers.push_back(fmt::format("{}: {}", name, value));
  const std::string token =
      options_.oauth.client_id.empty()
          ? options_.token
          : TRY(oauth_.Get(options_.oauth, options_.ca_file, options_.section));
  Result<HttpAnswer> reply = Send({.url = options_.url + path,
                                   .body = body,
                                   .headers = std::move(headers),
                                   .username = options_.username,
                                   .password = options_.password,
                                   .bearer_token = token,
                                   .ca_file = options_.ca_file,
                                   .certificate_file = options_.certificate_file,
                                   .key_file = options_.key_file,
                                   .stop = stop_});
  if (reply && reply->status == 401) oauth_.Forget();
  if (reply) return reply;
  return Failed("cannot reach the schema registry at {}: {}. Start it, or correct `{}.registry`",
                options_.url, reply.error().message, options_.section);
}

std::unexpected<Error> RegistryClient::Unexpected(const HttpAnswer& reply) const {
  return Failed("the schema registry at {} answered {}: {}. {}", options_.url, reply.status,
                Excerpt(reply.body),
                reply.status == 401 || reply.status == 403
                    ? fmt::format("Check the credentials under `{}`", options_.section)
                    : fmt::format("Check the registry, and `{}.registry`", options_.section));
}

std::unexpected<Error> RegistryClient::Refused(const std::string& subject,
                                               std::string_view why) const {
  return Invalid(
      "the schema registry refuses the sink's columns for the subject '{0}': {1}. Put the columns "
      "back, change the subject's compatibility, or set another `{2}.subject`. To write to the "
      "subject's own schema, set `{2}.schema: latest`",
      subject, why, options_.section);
}

// Runs `read` on the reply's JSON. A malformed reply is the registry's fault, so it gives kFailed
// and never rejects a record.
template <class Read>
std::invoke_result_t<Read, Json> RegistryClient::ReadReply(const HttpAnswer& reply,
                                                           Read read) const {
  try {
    return read(ParseJson(reply.body));
  } catch (const Json::exception&) {
    return Unexpected(reply);
  }
}

std::string RegistryClient::Escaped(const std::string& subject) const {
  const bool is_qualified = options_.context.empty() || subject.starts_with(":.");
  return UrlEscaped(is_qualified ? subject : fmt::format(":{}:{}", options_.context, subject));
}

// It may throw Json::exception.
Status RegistryClient::AddFiles(const std::string& name, const Json& schema, int depth,
                                RegisteredSchema& all) {
  const bool is_avro = format_ == RecordFormat::kAvro;
  if (const std::string type = schema.value("schemaType", "AVRO");
      type != (is_avro ? "AVRO" : "PROTOBUF"))
    return Invalid("it is {}, and not {}", Excerpt(type), is_avro ? "Avro" : "Protobuf");
  const auto references = schema.find("references");
  for (size_t i = 0; references != schema.end() && i < references->size(); ++i) {
    const Json& reference = references->at(i);
    const std::string other = reference.at("name");
    if (std::ranges::contains(std::views::keys(all.files), other)) continue;
    if (all.files.size() > kMostReferences || depth > kDeepestType)
      return Invalid("it refers to too many others, or to itself");
    const HttpAnswer reply = TRY(
        Call(fmt::format("/subjects/{}/versions/{}?deleted=true", Escaped(reference.at("subject")),
                         reference.at("version").get<int>())));
    if (reply.status != 200) return Unexpected(reply);
    TRY(AddFiles(other, ParseJson(reply.body), depth + 1, all));
  }
  all.files.emplace_back(name, schema.at("schema"));
  return {};
}

Result<RegisteredSchema> RegistryClient::FetchAt(const std::string& path) {
  const HttpAnswer reply = TRY(Call(path));
  // Redpanda does not tell an unknown id from a forbidden one. Credentials that it refuses
  // altogether fail this second request too.
  if (reply.status == 403 && TRY(Call("/schemas/types")).status == 200)
    return Fail(ErrorKind::kNotFound, "the registry does not have it, or will not show it");
  return ReadReply(reply, [&](const Json& json) -> Result<RegisteredSchema> {
    if (reply.status == 404 && SaysMissing(json))
      return Fail(ErrorKind::kNotFound, "the registry does not have it");
    if (reply.status != 200) return Unexpected(reply);
    RegisteredSchema all{json.value("id", 0)};
    TRY(AddFiles("the registered schema", json, 0, all));
    return all;
  });
}

Result<RegisteredSchema> RegistryClient::Fetch(const SchemaName& name, const std::string& subject) {
  if (!name.id) return FetchAt("/schemas/guids/" + name.guid);
  const bool names_subject = !subject.empty() || !options_.context.empty();
  return FetchAt(fmt::format("/schemas/ids/{}{}", *name.id,
                             names_subject ? "?subject=" + Escaped(subject) : ""));
}

Result<RegisteredSchema> RegistryClient::FetchLatest(const std::string& subject) {
  return At(fmt::format("the latest schema of the subject '{}'", subject),
            FetchAt(fmt::format("/subjects/{}/versions/latest", Escaped(subject))));
}

// Fetching a schema needs no more rights than a run does. "Not found" proves that the registry
// answers.
Status RegistryClient::Check() {
  const Result<RegisteredSchema> fetched = Fetch({.id = INT32_MAX});
  return FailedWith(fetched, ErrorKind::kFailed) ? std::unexpected(fetched.error()) : Status();
}

// Without a version, the registry checks all that the subject's compatibility asks for, as it does
// when a schema is added. Older ones know only the second form.
Status RegistryClient::CheckCompatible(const std::string& subject, const std::string& request) {
  const std::string path = "/compatibility/subjects/" + Escaped(subject) + "/versions";
  HttpAnswer reply = TRY(Call(path, request));
  if (reply.status == 404 || reply.status == 405) reply = TRY(Call(path + "/latest", request));
  return ReadReply(reply, [&](const Json& json) -> Status {
    if (reply.status == 404 && json.contains("error_code")) return {};
    if (reply.status != 200) return Unexpected(reply);
    if (json.at("is_compatible").get<bool>()) return {};
    return Refused(subject, "they do not fit its earlier versions");
  });
}

Result<int32_t> RegistryClient::FindId(const std::string& subject, const std::string& schema) {
  Json body = {{"schema", schema}};
  if (format_ == RecordFormat::kProtobuf) body["schemaType"] = "PROTOBUF";
  const std::string request = body.dump();
  if (options_.is_trial && options_.may_register)
    return CheckCompatible(subject, request).transform([] { return INT32_MAX; });
  const HttpAnswer reply = TRY(
      Call("/subjects/" + Escaped(subject) + (options_.may_register ? "/versions" : ""), request));
  return ReadReply(reply, [&](const Json& json) -> Result<int32_t> {
    if (reply.status == 200) return json.at("id").get<int32_t>();
    if (SaysMissing(json)) {
      return Invalid(
          "the subject '{}' at {} lacks the sink's schema. Remove `{}.register: false`, or "
          "register this: {}",
          subject, options_.url, options_.section, schema);
    }
    if (reply.status != 409 && reply.status != 422) return Unexpected(reply);
    return Refused(subject, json.at("message").get<std::string>());
  });
}

}  // namespace tailrace
