#include "connectors/lake/glue/glue_client.h"

#include <ranges>

#include "common/base/utf8.h"
#include "connectors/aws/signing.h"
#include "connectors/storage/objects/object_client.h"

// The AWS SDK's packages leave out its client for Glue, whose protocol is JSON in a signed POST.

namespace tailrace::lake {
namespace {

// The end of a run makes three attempts for each table, within the time that a stop may take.
constexpr long kGlueSeconds = 8;
constexpr size_t kMostPartitionsWritten = 100;
constexpr size_t kMostPartitionsDeleted = 25;
constexpr std::string_view kEntityNotFound = "EntityNotFoundException";
constexpr std::string_view kEntityExists = "AlreadyExistsException";

Error RefusalIn(const HttpAnswer& answer, const Json& body) {
  const auto text = [&](const char* key) {
    return body.contains(key) && body[key].is_string() ? body[key].get<std::string>() : "";
  };
  // The type may have a namespace before it.
  const std::string type = text("__type").substr(text("__type").find('#') + 1);
  std::string message =
      type.empty() ? Excerpt(answer.body) : type + ": " + text("Message") + text("message");
  if (message.ends_with('.')) message.pop_back();
  const bool is_denied = answer.status == 401 || answer.status == 403 || type.contains("Denied") ||
                         type.contains("Signature") || type.contains("Token") ||
                         type == "UnrecognizedClientException";
  ErrorKind kind = ErrorKind::kFailed;
  if (type == kEntityNotFound) kind = ErrorKind::kNotFound;
  if (type == kEntityExists) kind = ErrorKind::kAlreadyExists;
  return {kind, fmt::format("it answered {}: {}. {}", answer.status, message,
                            is_denied ? "Check the AWS credentials, and their rights in Glue"
                                      : "Check Glue, and the settings under `glue`")};
}

}  // namespace

std::string GlueClient::Describe() const {
  return fmt::format("the Glue table {}.{}", entry_.database, entry_.table);
}

Result<Json> GlueClient::Call(std::string_view action, Json request) const {
  const GlueOptions& glue = entry_.glue;
  if (!glue.catalog_id.empty()) request["CatalogId"] = glue.catalog_id;
  if (action != "CreateDatabase") request["DatabaseName"] = entry_.database;
  HttpCall call{.url = glue.uri + "/",
                .body = request.dump(),
                .headers = {"Content-Type: application/x-amz-json-1.1",
                            fmt::format("x-amz-target: AWSGlue.{}", action), "Expect:"},
                .ca_file = FirstVariable({"AWS_CA_BUNDLE"}),
                .timeout_seconds = kGlueSeconds};
  TRY(At(Describe(), SignCall(call, "glue", glue.region)));
  const Result<HttpAnswer> answer = Send(call);
  if (!answer) {
    return Failed("cannot reach Glue at {}: {}. Check the network, and the settings under `glue`",
                  glue.uri, answer.error().message);
  }
  Json body =
      CatchJsonErrors("", [&] { return Result<Json>(ParseJson(answer->body)); }).value_or(Json());
  if (answer->status == 200 && answer->body.empty()) return Json::object();
  if (answer->status == 200 && body.is_object()) return body;
  const Error refusal = RefusalIn(*answer, body);
  return Fail(refusal.kind, "{} failed for {}: {}", action, Describe(), refusal.message);
}

Result<std::optional<Json>> GlueClient::GetTable() const {
  const Result<Json> found = Call("GetTable", {{"Name", entry_.table}});
  if (FailedWith(found, ErrorKind::kNotFound)) return std::optional<Json>();
  return found.transform([](const Json& answer) { return std::optional(answer.at("Table")); });
}

// The database is created only when it is missed, so that most users need no right to do that.
Status GlueClient::CreateTable(Json input) const {
  input["Name"] = entry_.table;
  Result<Json> created = Call("CreateTable", {{"TableInput", input}});
  if (FailedWith(created, ErrorKind::kNotFound)) {
    const auto database = Call("CreateDatabase", {{"DatabaseInput", {{"Name", entry_.database}}}});
    if (!database && database.error().kind != ErrorKind::kAlreadyExists)
      return std::unexpected(database.error());
    created = Call("CreateTable", {{"TableInput", input}});
  }
  return created.transform([](const Json&) {});
}

// Glue would otherwise keep each version, and it limits their number.
Status GlueClient::UpdateTable(Json input, const Json& before) const {
  input["Name"] = entry_.table;
  Json request = {{"TableInput", std::move(input)}, {"SkipArchive", true}};
  if (before.contains("VersionId")) request["VersionId"] = before["VersionId"];
  return Call("UpdateTable", std::move(request)).transform([](const Json&) {});
}

Result<GluePartitions> GlueClient::GetPartitions() const {
  GluePartitions partitions;
  Json request = {{"TableName", entry_.table}, {"ExcludeColumnSchema", true}};
  while (true) {
    const Json page = TRY(Call("GetPartitions", request));
    for (const Json& partition : page.value("Partitions", Json::array())) {
      partitions[partition.at("Values")] =
          partition.value("StorageDescriptor", Json::object()).value("Location", "");
    }
    const Json next = page.value("NextToken", Json());
    if (next.is_null() || next.get<std::string>().empty()) return partitions;
    request["NextToken"] = next;
  }
}

// Such a call succeeds as a whole, and lists the items that have failed.
Status GlueClient::CallBatch(std::string_view action, Json request,
                             std::string_view harmless_error) const {
  request["TableName"] = entry_.table;
  const Json answer = TRY(Call(action, std::move(request)));
  for (const Json& error : answer.value("Errors", Json::array())) {
    const Json& detail = error.at("ErrorDetail");
    if (detail.value("ErrorCode", "") == harmless_error) continue;
    return Failed("{} failed for the partition {} of {}: {}: {}. Check Glue's quotas and rights",
                  action,
                  error.value("PartitionValues", error.value("PartitionValueList", Json())).dump(),
                  Describe(), detail.value("ErrorCode", ""), detail.value("ErrorMessage", ""));
  }
  return {};
}

Status GlueClient::AddPartitions(const GluePartitions& partitions, Json descriptor) const {
  for (const auto some : partitions | std::views::chunk(kMostPartitionsWritten)) {
    Json inputs = Json::array();
    for (const auto& [values, folder] : some) {
      descriptor["Location"] = folder;
      inputs.push_back({{"Values", values}, {"StorageDescriptor", descriptor}});
    }
    TRY(CallBatch("BatchCreatePartition", {{"PartitionInputList", inputs}}, kEntityExists));
  }
  return {};
}

Status GlueClient::UpdatePartitions(const GluePartitions& partitions, Json descriptor) const {
  for (const auto some : partitions | std::views::chunk(kMostPartitionsWritten)) {
    Json entries = Json::array();
    for (const auto& [values, folder] : some) {
      descriptor["Location"] = folder;
      const Json input = {{"Values", values}, {"StorageDescriptor", descriptor}};
      entries.push_back({{"PartitionValueList", values}, {"PartitionInput", input}});
    }
    TRY(CallBatch("BatchUpdatePartition", {{"Entries", entries}}, kEntityNotFound));
  }
  return {};
}

Status GlueClient::DeletePartitions(const GluePartitions& partitions) const {
  for (const auto some : partitions | std::views::chunk(kMostPartitionsDeleted)) {
    Json names = Json::array();
    for (const auto& partition : some) names.push_back({{"Values", partition.first}});
    TRY(CallBatch("BatchDeletePartition", {{"PartitionsToDelete", names}}, kEntityNotFound));
  }
  return {};
}

}  // namespace tailrace::lake
