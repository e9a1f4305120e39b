#include "connectors/lake/iceberg/vended_credentials.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "common/row/text_values.h"
#include "connectors/lake/iceberg/rest_catalog.h"
#include "connectors/storage/any_storage.h"
#include "connectors/storage/objects/leases.h"

// The specification names S3's settings. The others are named as Iceberg's Java library reads them.

namespace tailrace::lake {
namespace {

std::string TextAt(const Json& settings, const std::string& key) {
  const auto found = settings.find(key);
  if (found == settings.end() || found->is_null()) return "";
  return found->is_string() ? found->get<std::string>() : found->dump();
}

Json ObjectAt(const Json& parent, const char* key) {
  const auto found = parent.find(key);
  return found != parent.end() && found->is_object() ? *found : Json::object();
}

Micros ExpiryAt(const Json& settings, const std::string& key) {
  const int64_t millis = ParseInteger(TextAt(settings, key)).value_or(0);
  return millis > 0 && millis < kNever / kMillisecond ? millis * kMillisecond : kNever;
}

std::string AsFolderPrefix(std::string_view location) {
  const std::string plain = PlainLocation(location);
  return plain.ends_with('/') ? plain : plain + "/";
}

// Empty if the settings have no credentials for that kind of store.
std::optional<LentCredentials> CredentialsFor(const std::string& prefix, const Json& settings) {
  LentCredentials lent{prefix};
  if (prefix.starts_with("s3:")) {
    lent.key_id = TextAt(settings, "s3.access-key-id");
    lent.secret = TextAt(settings, "s3.secret-access-key");
    lent.token = TextAt(settings, "s3.session-token");
    lent.expires_at = ExpiryAt(settings, "s3.session-token-expires-at-ms");
    lent.region =
        TextAt(settings, settings.contains("client.region") ? "client.region" : "s3.region");
    lent.endpoint = TextAt(settings, "s3.endpoint");
    if (const std::string style = TextAt(settings, "s3.path-style-access"); !style.empty())
      lent.names_bucket_in_path = style == "true";
    return lent.key_id.empty() || lent.secret.empty() ? std::nullopt : std::optional(lent);
  }
  if (prefix.starts_with("gs:")) {
    lent.token = TextAt(settings, "gcs.oauth2.token");
    lent.expires_at = ExpiryAt(settings, "gcs.oauth2.token-expires-at");
    lent.endpoint = TextAt(settings, "gcs.service.host");
  } else {
    // An account goes by either of its hosts, or by its name alone.
    const std::string_view bucket = ObjectPath(prefix).bucket;
    const std::string host(bucket.substr(bucket.find('@') + 1));
    const std::string name = host.substr(0, host.find('.'));
    std::string blob_host = host;
    if (host.starts_with(name + ".dfs.")) blob_host.replace(name.size(), 4, ".blob");
    for (const std::string& account : {name, blob_host, host}) {
      if (std::string token = TextAt(settings, "adls.sas-token." + account); !token.empty())
        lent.token = std::move(token);
      lent.expires_at =
          std::min(lent.expires_at, ExpiryAt(settings, "adls.sas-token-expires-at-ms." + account));
    }
  }
  return lent.token.empty() ? std::nullopt : std::optional(lent);
}

// In rising order, a prefix comes before the longer ones that start with it.
using SettingsByPrefix = std::multimap<std::string, Json>;

// Those of the longest prefix that has any, or else those of the table's `config`.
std::optional<LentCredentials> BestCredentialsFor(const std::string& folder,
                                                  const SettingsByPrefix& by_prefix,
                                                  const Json& config) {
  for (const auto& [prefix, own] : std::views::reverse(by_prefix)) {
    if (!folder.starts_with(prefix) || !CredentialsFor(folder, own)) continue;
    // The region and the endpoint are often only in `config`. Its tokens belong to other keys.
    Json settings = own;
    for (const auto& [key, value] : config.items()) {
      if (!key.contains("token")) settings.emplace(key, value);
    }
    return CredentialsFor(folder, settings);
  }
  return CredentialsFor(folder, config);
}

// `result` is a LoadTableResult. Its credentials are narrowed to the table's own folders, so that
// they do not displace the process's own for a checkpoint beside it.
std::vector<LentCredentials> VendedCredentialsIn(const Json& result, const std::string& path) {
  SettingsByPrefix by_prefix;
  if (result.contains("storage-credentials")) {
    for (const Json& entry : result["storage-credentials"])
      by_prefix.emplace(PlainLocation(entry.at("prefix").get<std::string>()),
                        ObjectAt(entry, "config"));
  }
  std::set<std::string> folders = {path + "/"};
  const Json properties = ObjectAt(ObjectAt(result, "metadata"), "properties");
  for (const char* key : {"write.data.path", "write.metadata.path"})
    folders.insert(AsFolderPrefix(TextAt(properties, key)));
  for (const auto& [prefix, settings] : by_prefix) {
    if (!(path + "/").starts_with(prefix)) folders.insert(AsFolderPrefix(prefix));
  }

  std::vector<LentCredentials> all;
  for (const std::string& folder : folders) {
    if (!IsInObjectStore(folder) || ObjectPath(folder).bucket.empty()) continue;
    if (auto best = BestCredentialsFor(folder, by_prefix, ObjectAt(result, "config")))
      all.push_back(*std::move(best));
  }
  return all;
}

Result<std::vector<LentCredentials>> Borrow(RestCatalog& catalog, const std::string& path,
                                            bool may_create_namespace) {
  const Json result = TRY(catalog.LoadWithCredentials(path, may_create_namespace));
  const std::string location = TextAt(ObjectAt(result, "metadata"), "location");
  if (!location.empty() && AsFolderPrefix(location) != path + "/") {
    return Invalid("{} is at {}, not at {}. Correct the path, leave it out, or choose another name",
                   catalog.Describe(), location, path);
  }
  return CatchJsonErrors("the credentials for " + catalog.Describe(), [&] {
    return Result<std::vector<LentCredentials>>(VendedCredentialsIn(result, path));
  });
}

}  // namespace

void UseVendedCredentials(const std::string& path, const TableSettings& settings,
                          bool may_create_namespace) {
  if (!settings.catalog_entry || !IsInObjectStore(path)) return;
  Lender lender;
  if (settings.catalog_entry->catalog.vends_credentials) {
    lender = [catalog = std::make_shared<RestCatalog>(*settings.catalog_entry), path,
              may_create_namespace] { return Borrow(*catalog, path, may_create_namespace); };
  }
  SetLender(path, std::move(lender));
}

}  // namespace tailrace::lake
