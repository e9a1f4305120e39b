#include "connectors/lake/delta/delta_log.h"

#include <algorithm>
#include <ranges>

#include "common/base/crash_points.h"
#include "common/row/row_json.h"
#include "connectors/formats/decoder.h"
#include "connectors/formats/parquet_reader.h"
#include "connectors/lake/model/hadoop_files.h"
#include "connectors/lake/model/paths.h"
#include "connectors/lake/parquet/parquet_writer.h"
#include "connectors/web/percent_encoding.h"

namespace tailrace::lake {
namespace {

constexpr size_t kVersionDigits = 20;
constexpr size_t kActionsInRowGroup = 50'000;

constexpr std::string_view kCheckpointType =
    "struct<txn:struct<appId:string,version:int64,lastUpdated:int64>,"
    "add:struct<path:string,partitionValues:map<string,string>,size:int64,modificationTime:int64,"
    "dataChange:bool,stats:string,tags:map<string,string>,baseRowId:int64,"
    "defaultRowCommitVersion:int64,clusteringProvider:string,"
    "deletionVector:struct<storageType:string,pathOrInlineDv:string,offset:int32,"
    "sizeInBytes:int32,cardinality:int64>>,"
    "remove:struct<path:string,deletionTimestamp:int64,dataChange:bool,tags:map<string,string>,"
    "deletionVector:struct<storageType:string,pathOrInlineDv:string,offset:int32,"
    "sizeInBytes:int32,cardinality:int64>,baseRowId:int64,defaultRowCommitVersion:int64>,"
    "domainMetadata:struct<domain:string,configuration:string,removed:bool>,"
    "metaData:struct<id:string,name:string,description:string,"
    "format:struct<provider:string,options:map<string,string>>,schemaString:string,"
    "partitionColumns:list<string>,configuration:map<string,string>,createdTime:int64>,"
    "protocol:struct<minReaderVersion:int32,minWriterVersion:int32,readerFeatures:list<string>,"
    "writerFeatures:list<string>>>";

// A checkpoint has every field in every row, where a commit leaves the absent ones out.
void AddActions(const Json& line, DeltaActions& actions) {
  for (const auto& [kind, action] : line.items()) {
    if (!action.is_object()) continue;
    Json& kept = actions[kind].emplace_back(Json::object());
    for (const auto& [name, value] : action.items()) {
      if (!value.is_null()) kept[name] = value;
    }
  }
}

Status ReadActionFile(Storage& storage, const std::string& path, DeltaActions& actions) {
  if (path.ends_with(".json")) {
    const std::string text = TRY(storage.Read(path));
    for (const auto line : std::views::split(text, '\n')) {
      if (line.size() > 1) AddActions(ParseJson(std::string_view(line)), actions);
    }
    return {};
  }
  const auto rows = TRY(OpenParquet(storage, path, [](const std::vector<std::string>& names) {
    return names.size() > 1 && !names[1].ends_with("_parsed");
  }));
  const RowJsonWriter json(rows->Columns());
  while (const std::optional<TupleView> row = TRY(rows->Next()))
    AddActions(ParseJson(json.ToString(*row)), actions);
  return {};
}

// Turns lines of JSON into the rows of a checkpoint.
class ActionRows : private RecordConsumer {
 public:
  static Result<std::vector<std::string>> Of(const Schema& schema,
                                             std::span<const std::string> lines) {
    DecodeOptions options;
    for (const Field& field : schema) options.columns.push_back({field, {field.name}});
    const std::unique_ptr<Decoder> decoder = TRY(Decoder::For(options));
    ActionRows rows;
    for (const std::string& line : lines) {
      const std::string padded = line + std::string(Decoder::kPadding, ' ');
      TRY(decoder->Deliver({.raw = std::string_view(padded).substr(0, line.size())}, rows));
    }
    return std::move(rows.rows_);
  }

 private:
  Result<bool> OnRow(const Record& /*record*/, TupleView row) override {
    rows_.emplace_back(row.Encoded());
    return true;
  }
  Result<bool> OnRejected(const Record& /*record*/, const Rejection& rejection) override {
    return Failed("an action does not fit a checkpoint: {}: {}", rejection.field, rejection.reason);
  }

  std::vector<std::string> rows_;
};

}  // namespace

std::string DeltaLine(const char* kind, const Json& action) {
  return Json{{kind, action}}.dump() + '\n';
}

std::string DeltaCommitName(int64_t version) { return fmt::format("{:020}.json", version); }

std::optional<int64_t> DeltaVersionOf(std::string_view name) {
  return name.find('.') == kVersionDigits ? ParseInteger(name.substr(0, kVersionDigits))
                                          : std::nullopt;
}

std::map<int64_t, std::vector<std::string>> DeltaCheckpointsIn(
    const std::vector<std::string>& names) {
  std::map<int64_t, std::vector<std::string>> complete;
  // By version and number of parts.
  std::map<std::pair<int64_t, int64_t>, std::vector<std::string>> parts;
  for (const std::string& name : names) {
    const auto words = std::views::split(name, '.') | std::ranges::to<std::vector<std::string>>();
    const std::optional<int64_t> version = DeltaVersionOf(name);
    if (!version || words[1] != "checkpoint" ||
        (words.back() != "parquet" && words.back() != "json"))
      continue;
    if (words.size() < 5) {
      complete[*version] = {name};
      continue;
    }
    const int64_t count = ParseInteger(words[3]).value_or(0);
    std::vector<std::string>& found = parts[{*version, count}];
    found.push_back(name);
    if (std::ssize(found) == count) complete[*version] = found;
  }
  return complete;
}

Result<int64_t> HintedDeltaCheckpoint(Storage& storage, const std::string& log) {
  const Result<std::string> text = storage.Read(log + "/_last_checkpoint");
  if (FailedWith(text, ErrorKind::kNotFound)) return -1;
  // Other engines do not replace it atomically, and it is only a hint.
  const Json hint = Json::parse(TRY(text), nullptr, false);
  return hint.contains("version") && hint["version"].is_number_integer()
             ? hint["version"].get<int64_t>()
             : -1;
}

Status ReadDeltaActions(Storage& storage, const std::string& log, const std::string& name,
                        DeltaActions& actions) {
  const std::string path = log + "/" + name;
  return CatchJsonErrors(path, [&]() -> Status {
    TRY(ReadActionFile(storage, path, actions));
    for (const Json& sidecar : std::exchange(actions["sidecar"], {})) {
      const std::string file = PercentDecode(sidecar.at("path").get<std::string>());
      TRY(ReadActionFile(storage, fmt::format("{}/_sidecars/{}", log, FileNameOf(file)), actions));
    }
    return {};
  });
}

Status WriteDeltaCheckpoint(Storage& storage, const std::string& log, int64_t version,
                            const std::vector<std::string>& actions) {
  const Schema schema = TRY(ParseType(kCheckpointType)).children;
  const std::string name = fmt::format("{:020}.checkpoint.parquet", version);
  const auto writer =
      TRY(ParquetWriter::Open(ColumnsOf(schema), TRY(StagedFile::Begin({&storage, log}, name))));
  for (const auto group : std::views::chunk(actions, kActionsInRowGroup)) {
    const std::vector<std::string> rows = TRY(At(log, ActionRows::Of(schema, group)));
    TRY(writer->WriteRowGroup(std::vector<TupleView>(rows.begin(), rows.end())));
  }
  TRY(UnlessExists(writer->Finish().transform([](const FileRef&) {})));
  CrashPoint("delta-checkpoint-written");
  if (TRY(HintedDeltaCheckpoint(storage, log)) >= version) return {};
  return ReplaceHadoopFile(storage, log + "/_last_checkpoint",
                           Json{{"version", version}, {"size", actions.size()}}.dump());
}

}  // namespace tailrace::lake
