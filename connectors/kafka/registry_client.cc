#include "connectors/kafka/registry_client.h"

#include <filesystem>
#include <set>

#include <curl/curl.h>

#include "common/certificates.h"
#include "common/json.h"
#include "common/units.h"
#include "common/utf8.h"

namespace tailrace {
namespace {

constexpr long kRequestSeconds = 10;
constexpr size_t kLargestReply = 16 * kMiB;
constexpr size_t kMostReferences = 1000;
// The registry's own codes, in the body of a reply.
constexpr int kNoSuchSubject = 40401;
constexpr int kNoSuchSchema = 40403;

struct RegistryReply {
  long status = 0;
  std::string body;
};

std::string UrlEscaped(const std::string& text) {
  const std::unique_ptr<char, decltype(&curl_free)> escaped(
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  return escaped.get();
}

void SetCredentials(CURL* curl, const RegistryOptions& registry) {
  const auto set = [&](CURLoption option, const std::string& value) {
    if (!value.empty()) curl_easy_setopt(curl, option, value.c_str());
  };
  set(CURLOPT_CAINFO, SystemCertificates());
  set(CURLOPT_CAINFO, registry.ca_file);
  set(CURLOPT_SSLCERT, registry.certificate_file);
  set(CURLOPT_SSLKEY, registry.key_file);
  set(CURLOPT_USERNAME, registry.username);
  set(CURLOPT_PASSWORD, registry.password);
  set(CURLOPT_XOAUTH2_BEARER, registry.token);
  if (!registry.token.empty()) curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
}

// A GET, or with a body a POST.
Result<RegistryReply> AskRegistry(const RegistryOptions& registry, const std::string& path,
                                  const std::string& body, std::stop_token stop) {
  static const CURLcode kStarted = curl_global_init(CURL_GLOBAL_DEFAULT);
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl(curl_easy_init(),
                                                                 curl_easy_cleanup);
  if (kStarted != CURLE_OK || !curl) return Failed("libcurl cannot start");
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(
      curl_slist_append(nullptr, "Content-Type: application/vnd.schemaregistry.v1+json"),
      curl_slist_free_all);
  RegistryReply reply;
  const auto receive = +[](char* bytes, size_t, size_t size, void* to) -> size_t {
    auto& received = *static_cast<std::string*>(to);
    return received.append(bytes, size).size() <= kLargestReply ? size : 0;
  };
  const auto is_stopped = +[](void* token, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    return static_cast<std::stop_token*>(token)->stop_requested() ? 1 : 0;
  };
  curl_easy_setopt(curl.get(), CURLOPT_URL, (registry.url + path).c_str());
  curl_easy_setopt(curl.get(), CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl.get(), CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_TIMEOUT, kRequestSeconds);
  curl_easy_setopt(curl.get(), CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, receive);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, &reply.body);
  curl_easy_setopt(curl.get(), CURLOPT_XFERINFOFUNCTION, is_stopped);
  curl_easy_setopt(curl.get(), CURLOPT_XFERINFODATA, &stop);
  curl_easy_setopt(curl.get(), CURLOPT_NOPROGRESS, 0L);
  if (!body.empty()) curl_easy_setopt(curl.get(), CURLOPT_POSTFIELDS, body.c_str());
  SetCredentials(curl.get(), registry);
  if (const CURLcode outcome = curl_easy_perform(curl.get()); outcome != CURLE_OK) {
    return Failed(
        "cannot reach the schema registry at {}: {}. Start it, or correct `avro.registry`",
        registry.url, curl_easy_strerror(outcome));
  }
  curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &reply.status);
  return reply;
}

std::unexpected<Error> OddReply(const RegistryOptions& registry, const RegistryReply& reply) {
  return Failed("the schema registry at {} answered {}: {}. {}", registry.url, reply.status,
                Excerpt(reply.body),
                reply.status == 401 || reply.status == 403
                    ? "Check the credentials under `avro`"
                    : "Check the registry, and `avro.registry`");
}

// Runs `read` on the reply's JSON. What does not fit is the service's fault, and never a record's.
template <class Read>
std::invoke_result_t<Read, Json> ReadReply(const RegistryOptions& registry,
                                           const RegistryReply& reply, Read read) {
  try {
    return read(ParseJson(reply.body));
  } catch (const Json::exception&) {
    return OddReply(registry, reply);
  }
}

class SchemaFetch {
 public:
  SchemaFetch(const RegistryOptions& registry, std::stop_token stop)
      : registry_(registry), stop_(std::move(stop)) {}

  Status Add(const std::string& path) {
    if (!seen_.insert(path).second) return {};
    if (seen_.size() > kMostReferences)
      return Invalid("it refers to more than {} others", kMostReferences);
    const RegistryReply reply = TRY(AskRegistry(registry_, path, "", stop_));
    return ReadReply(registry_, reply, [&](const Json& json) -> Status {
      if (reply.status == 404 && seen_.size() == 1 && json.at("error_code") == kNoSuchSchema)
        return Fail(ErrorKind::kNotFound, "the registry does not have it");
      if (reply.status != 200) return OddReply(registry_, reply);
      if (const std::string type = json.value("schemaType", "AVRO"); type != "AVRO")
        return Invalid("it is {}, and not Avro", Excerpt(type));
      const auto references = json.find("references");
      for (size_t i = 0; references != json.end() && i < references->size(); ++i) {
        const Json& reference = references->at(i);
        TRY(Add(fmt::format("/subjects/{}/versions/{}?deleted=true",
                            UrlEscaped(reference.at("subject")),
                            reference.at("version").get<int>())));
      }
      texts.push_back(json.at("schema"));
      return {};
    });
  }

  std::vector<std::string> texts;

 private:
  const RegistryOptions& registry_;
  std::stop_token stop_;
  std::set<std::string> seen_;
};

std::unexpected<Error> RefusedSchema(const RegistryOptions& registry, std::string_view why) {
  return Invalid(
      "the schema registry refuses the sink's columns for the subject '{}': {}. Put the columns "
      "back, change the subject's compatibility, or set another `avro.subject`",
      registry.subject, why);
}

Status CheckCompatible(const RegistryOptions& registry, const std::string& request) {
  const std::string path =
      "/compatibility/subjects/" + UrlEscaped(registry.subject) + "/versions/latest";
  const RegistryReply reply = TRY(AskRegistry(registry, path, request, {}));
  return ReadReply(registry, reply, [&](const Json& json) -> Status {
    if (reply.status == 404 && json.contains("error_code")) return {};
    if (reply.status != 200) return OddReply(registry, reply);
    if (json.at("is_compatible").get<bool>()) return {};
    return RefusedSchema(registry, "they do not fit its latest version");
  });
}

}  // namespace

Status CheckRegistry(const RegistryOptions& registry) {
  // Asking for a schema takes no more rights than a run does, and being told of none is an answer.
  const auto fetched = FetchSchema(registry, INT32_MAX, {});
  return FailedWith(fetched, ErrorKind::kFailed) ? std::unexpected(fetched.error()) : Status();
}

Result<std::vector<std::string>> FetchSchema(const RegistryOptions& registry, int32_t id,
                                             const std::stop_token& stop) {
  SchemaFetch fetch(registry, stop);
  TRY(fetch.Add(fmt::format("/schemas/ids/{}", id)));
  return std::move(fetch.texts);
}

Result<int32_t> FindSchemaId(const RegistryOptions& registry, const std::string& schema) {
  const std::string request = Json{{"schema", schema}}.dump();
  if (registry.is_trial && registry.may_register)
    return CheckCompatible(registry, request).transform([] { return INT32_MAX; });
  const std::string path =
      "/subjects/" + UrlEscaped(registry.subject) + (registry.may_register ? "/versions" : "");
  const RegistryReply reply = TRY(AskRegistry(registry, path, request, {}));
  return ReadReply(registry, reply, [&](const Json& json) -> Result<int32_t> {
    if (reply.status == 200) return json.at("id").get<int32_t>();
    if (const int code = json.at("error_code"); code == kNoSuchSubject || code == kNoSuchSchema) {
      return Invalid(
          "the subject '{}' at {} lacks the sink's schema. Remove `avro.register: false`, or "
          "register this: {}",
          registry.subject, registry.url, schema);
    }
    if (reply.status != 409 && reply.status != 422) return OddReply(registry, reply);
    return RefusedSchema(registry, json.at("message").get<std::string>());
  });
}

}  // namespace tailrace
