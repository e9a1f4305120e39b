#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "common/base/json.h"
#include "connectors/formats/writer_schema.h"
#include "connectors/web/http_call.h"

namespace tailrace {

struct RegisteredSchema {
  int32_t id = 0;
  /// Each is a name and a text: those that it refers to, and then its own.
  std::vector<std::pair<std::string, std::string>> files;

  std::vector<std::string> Texts() const;
};

/// Talks to a schema registry about the schemas of one format. Not thread-safe.
///
/// Errors: kNotFound and kInvalid only where the registry itself says that it has no such schema,
/// that it is of another format, or that it refuses it; kFailed for any other trouble.
class RegistryClient {
 public:
  RegistryClient(RegistryOptions options, RecordFormat format, std::stop_token stop = {})
      : options_(std::move(options)), format_(format), stop_(std::move(stop)) {}

  /// With a subject, the registry also looks in other contexts than the default one.
  Result<RegisteredSchema> Fetch(const SchemaName& name, const std::string& subject = "");
  Result<RegisteredSchema> FetchLatest(const std::string& subject);
  /// The id of a schema under the subject, where it is added if the options allow that.
  Result<int32_t> FindId(const std::string& subject, const std::string& schema);
  /// Checks that the registry answers, and accepts the credentials.
  Status Check();

 private:
  Result<HttpAnswer> Call(const std::string& path, const std::string& body = "");
  template <class Read>
  std::invoke_result_t<Read, Json> ReadReply(const HttpAnswer& reply, Read read) const;
  std::unexpected<Error> Unexpected(const HttpAnswer& reply) const;
  std::unexpected<Error> Refused(const std::string& subject, std::string_view why) const;
  std::string Escaped(const std::string& subject) const;
  Result<RegisteredSchema> FetchAt(const std::string& path);
  Status AddFiles(const std::string& name, const Json& schema, int depth, RegisteredSchema& all);
  Status CheckCompatible(const std::string& subject, const std::string& request);

  RegistryOptions options_;
  RecordFormat format_;
  std::stop_token stop_;
  OAuthToken oauth_;
};

}  // namespace tailrace
