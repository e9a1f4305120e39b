#include <algorithm>

#include "common/base/invariant.h"
#include "common/base/random.h"
#include "connectors/lake/delta/delta_protocol.h"
#include "connectors/lake/delta/delta_reader.h"
#include "connectors/lake/delta/delta_schema.h"
#include "connectors/lake/delta/delta_stats.h"
#include "connectors/lake/delta/delta_table.h"
#include "connectors/lake/delta/delta_transforms.h"
#include "connectors/lake/delta/delta_upkeep.h"
#include "connectors/lake/delta/delta_vectors.h"
#include "connectors/lake/model/keyed_properties.h"
#include "connectors/lake/model/paths.h"
#include "connectors/storage/objects/object_client.h"
#include "connectors/web/percent_encoding.h"

namespace tailrace::lake {
namespace {

constexpr const char* kRowTrackingDomain = "delta.rowTracking";
constexpr const char* kVectorsProperty = "delta.enableDeletionVectors";

Json CommitInfo(const char* operation, const Json& parameters, bool is_append) {
  return {{"timestamp", SystemNow() / kMillisecond},
          {"operation", operation},
          {"operationParameters", parameters},
          {"isBlindAppend", is_append},
          {"engineInfo", "Tailrace"}};
}

bool UriEscapes(unsigned char c) {
  return std::isalnum(c) == 0 && !std::string_view("-._~/=").contains(static_cast<char>(c));
}

Result<Json> PartitionJson(const DataFile& file, const TableLayout& layout) {
  const auto value_of = [&](const std::string& name) -> Result<std::optional<std::string>> {
    if (file.partition.contains(name)) return file.partition.at(name);
    return Invalid(
        "{} was written before the table was partitioned by {}. Restore the table's partitions "
        "until the file is committed",
        file.path, name);
  };
  Json partition = Json::object();
  for (const std::string& name : layout.partition_by) {
    const Column& column = layout.ColumnNamed(name);
    std::optional<std::string> text = TRY(value_of(name));
    // Only a timestamp without a zone gets Delta's `date time` form. Readers take that form in
    // their own zone, so a UTC timestamp keeps its ISO form.
    if (text && column.type.kind == ColumnKind::kLocalTimestamp) {
      text->pop_back();
      std::ranges::replace(*text, 'T', ' ');
    }
    partition[PhysicalNameOf(column)] = text;
  }
  for (const PartitionTransform& transform : layout.transforms) {
    const std::optional<std::string> text = TRY(value_of(transform.Name()));
    partition[DeltaColumnOf(transform)] = text ? Json(DeltaValueOf(transform, *text)) : Json();
  }
  return partition;
}

void CopyRowIds(const Json& from, Json& to) {
  for (const char* key : {"baseRowId", "defaultRowCommitVersion"}) {
    if (from.contains(key)) to[key] = from[key];
  }
}

// The bounds may be those of a deleted row. The text is not parsed, since that would round
// decimals.
void AddVector(const DeletedRows& deleted, VectorWriter& vectors, Json& add) {
  add["deletionVector"] = vectors.Add(deleted);
  auto& stats = add.at("stats").get_ref<std::string&>();
  if (!stats.contains(R"("tightBounds":false)"))
    stats.insert(stats.rfind('}'), R"(,"tightBounds":false)");
}

// A commit is one file of the log, created only if absent.
class DeltaWriter : public TableWriter {
 public:
  DeltaWriter(const TableContext& context, const DeltaReader& reader)
      : context_(context), reader_(reader), log_(reader.Snapshot()) {}

  Status CheckWritable() const override {
    return CatchJsonErrors(reader_.Log(), [&] {
      return CheckDeltaWritable(reader_.Log(), log_.protocol, log_.metadata);
    });
  }

  Status Create(const TableLayout& layout, const Properties& properties) override {
    Json metadata = {{"id", RandomUuid()},
                     {"name", context_.settings.name},
                     {"format", {{"provider", "parquet"}, {"options", Json::object()}}},
                     {"configuration", properties},
                     {"createdTime", SystemNow() / kMillisecond}};
    SetDeltaLayout(layout, metadata);
    if (IsMergeOnRead(properties)) metadata["configuration"][kVectorsProperty] = "true";
    const Json protocol = DeltaProtocolFor(layout, IsMergeOnRead(properties),
                                           {{"minReaderVersion", 1}, {"minWriterVersion", 2}});
    return Write(DeltaLine("commitInfo", CommitInfo("CREATE TABLE", Json::object(), true)) +
                 DeltaLine("protocol", protocol) + DeltaLine("metaData", metadata));
  }

  Status Commit(const TableLayout& layout, const TableCommit& commit) override {
    if (!IsAppend(commit) && !commit.is_rewrite && IsOn("delta.appendOnly"))
      return Unwritable(reader_.Log(), "delta.appendOnly set, and rows to remove");
    return CatchJsonErrors(reader_.Log(), [&]() -> Status {
      std::string actions = DeltaLine("commitInfo", TRY(InfoOf(layout, commit)));
      actions += TableActions(layout, commit);
      actions += TRY(ProgressActions(commit));
      actions += RemoveActions(commit);
      VectorWriter vectors(log_.version + 1);
      actions += TRY(AddActions(layout, commit, vectors));
      actions += MaskActions(commit, vectors);
      TRY(vectors.Write(context_));
      return Write(actions);
    });
  }

  Status CleanUp(const OwnerCheck& check_owner) override {
    return CheckpointDeltaLog(context_, reader_, check_owner);
  }

 private:
  static bool IsAppend(const TableCommit& commit) {
    return commit.removed.empty() && commit.masked.empty();
  }

  bool IsOn(const char* property) const {
    return FoldCase(reader_.State().Property(property)) == "true";
  }

  Result<Json> InfoOf(const TableLayout& layout, const TableCommit& commit) const {
    const bool is_append = IsAppend(commit);
    Json info =
        commit.is_rewrite
            ? CommitInfo("OPTIMIZE", Json::object(), false)
            : CommitInfo("WRITE", {{"mode", is_append ? "Append" : "Overwrite"}}, is_append);
    if (!commit.masked.empty()) info = CommitInfo("MERGE", Json::object(), false);
    Properties tags;
    ApplyProperties(commit.properties, tags);
    if (!layout.lineage_columns.empty()) tags["delta.rowTracking.preserved"] = "true";
    info["tags"] = tags;
    if (!IsOn("delta.enableInCommitTimestamps")) return info;
    DeltaActions head;
    const Status read =
        ReadDeltaActions(context_.storage, reader_.Log(), DeltaCommitName(log_.version), head);
    if (!FailedWith(read, ErrorKind::kNotFound)) TRY(read);
    int64_t time_ms = info["timestamp"];
    for (const Json& before : head["commitInfo"])
      time_ms = std::max(time_ms, before.value("inCommitTimestamp", int64_t{0}) + 1);
    info["inCommitTimestamp"] = time_ms;
    return info;
  }

  // Empty unless the columns or the configuration change.
  std::string TableActions(const TableLayout& layout, const TableCommit& commit) const {
    Json metadata = log_.metadata;
    Json& configuration = metadata["configuration"];
    for (const auto& [name, value] : commit.properties) {
      if (value.empty() || name.starts_with(kMarkerPrefix)) {
        if (configuration.contains(name)) configuration.erase(name);
      } else if (!IsProgressProperty(name)) {
        configuration[name] = value;
      }
    }
    if (commit.HasDeletedRows()) configuration[kVectorsProperty] = "true";
    if (configuration.is_null()) metadata.erase("configuration");
    if (!HasDeltaLayout(reader_.State().layout.value_or(TableLayout()), layout))
      SetDeltaLayout(layout, metadata);
    const Json protocol = DeltaProtocolFor(layout, commit.HasDeletedRows(), log_.protocol);
    return (protocol == log_.protocol ? "" : DeltaLine("protocol", protocol)) +
           (metadata == log_.metadata ? "" : DeltaLine("metaData", metadata));
  }

  Result<std::string> ProgressActions(const TableCommit& commit) const {
    Properties progress = commit.properties;
    std::erase_if(progress, [](const auto& entry) { return !IsProgressProperty(entry.first); });
    const int64_t now_ms = SystemNow() / kMillisecond;
    std::string actions;
    for (const auto& [application, version] : TRY(EncodeProgress(progress, log_.transactions))) {
      actions +=
          DeltaLine("txn", {{"appId", application}, {"version", version}, {"lastUpdated", now_ms}});
    }
    return actions;
  }

  Json LiveAction(const std::string& path) const { return ParseJson(log_.adds.at(path))["add"]; }

  // It is spelled as the file was added, since readers match the two by their text.
  std::string RemoveAction(const std::string& path, bool changes_data, const char* tag) const {
    Invariant(log_.adds.contains(path), "a commit removes only live files");
    const Json added = LiveAction(path);
    Json remove = {{"path", added["path"]},
                   {"deletionTimestamp", SystemNow() / kMillisecond},
                   {"dataChange", changes_data},
                   {"extendedFileMetadata", true},
                   {"partitionValues", added["partitionValues"]},
                   {"size", added["size"]},
                   {"tags", {{kOwnRemovalTag, tag}}}};
    if (added.contains("deletionVector")) remove["deletionVector"] = added["deletionVector"];
    CopyRowIds(added, remove);
    return DeltaLine("remove", remove);
  }

  // A file that is added again gets only its new `add`, since a commit must not have both for one
  // file. With another deletion vector, it counts as another file.
  std::string RemoveActions(const TableCommit& commit) const {
    std::set<std::string> removed(commit.removed.begin(), commit.removed.end());
    for (const DataFile& file : commit.added) {
      if (removed.contains(file.path) && file.deleted.Empty() &&
          !LiveAction(file.path).contains("deletionVector"))
        removed.erase(file.path);
    }
    std::string actions;
    for (const std::string& path : removed)
      actions += RemoveAction(path, !commit.is_rewrite, "true");
    return actions;
  }

  std::string MaskActions(const TableCommit& commit, VectorWriter& vectors) const {
    std::string actions;
    for (const auto& [path, deleted] : commit.masked) {
      actions += RemoveAction(path, true, kVectorRemoval);
      Json add = LiveAction(path);
      add["dataChange"] = true;
      AddVector(deleted, vectors, add);
      actions += DeltaLine("add", add);
    }
    return actions;
  }

  int64_t HighestRowId() const {
    if (!log_.domains.contains(kRowTrackingDomain)) return -1;
    const Json domain = ParseJson(log_.domains.at(kRowTrackingDomain))["domainMetadata"];
    return ParseJson(domain.at("configuration").get<std::string>()).at("rowIdHighWaterMark");
  }

  Result<std::string> AddActions(const TableLayout& layout, const TableCommit& commit,
                                 VectorWriter& vectors) const {
    const bool tracks_rows =
        HasWriterFeature(log_.protocol, "rowTracking") && !IsOn("delta.rowTrackingSuspended");
    int64_t highest_row_id = HighestRowId();
    std::string actions;
    for (const DataFile& file : commit.added) {
      Json add = {{"path", UriOf(file.path)},
                  {"size", file.bytes},
                  {"modificationTime", SystemNow() / kMillisecond},
                  {"dataChange", !commit.is_rewrite},
                  {"stats", ToDeltaStats(file, layout)}};
      add["partitionValues"] = TRY(PartitionJson(file, layout));
      if (log_.adds.contains(file.path)) {
        const Json live = LiveAction(file.path);
        add["path"] = live["path"];
        CopyRowIds(live, add);
      }
      if (tracks_rows && !add.contains("baseRowId")) {
        add["baseRowId"] = highest_row_id + 1;
        add["defaultRowCommitVersion"] = log_.version + 1;
        highest_row_id += file.rows;
      }
      if (!file.deleted.Empty()) AddVector(file.deleted, vectors, add);
      actions += DeltaLine("add", add);
    }
    if (highest_row_id == HighestRowId()) return actions;
    return actions +
           DeltaLine("domainMetadata",
                     {{"domain", kRowTrackingDomain},
                      {"configuration", Json{{"rowIdHighWaterMark", highest_row_id}}.dump()},
                      {"removed", false}});
  }

  std::string UriOf(const std::string& path) const {
    const std::optional<std::string_view> relative = RelativeTo(context_.path, path);
    if (!relative && IsInObjectStore(path)) {
      const ObjectPath object(path);
      return fmt::format("{}/{}", object.root, PercentEncode(object.key, UriEscapes));
    }
    return (relative ? "" : "file://") + PercentEncode(relative.value_or(path), UriEscapes);
  }

  Status Write(const std::string& actions) const {
    return context_.storage.Create(reader_.Log() + "/" + DeltaCommitName(log_.version + 1),
                                   actions);
  }

  const TableContext& context_;
  const DeltaReader& reader_;
  const DeltaSnapshot& log_;
};

}  // namespace

std::pair<std::unique_ptr<TableReader>, std::unique_ptr<TableWriter>> OpenDelta(
    const TableContext& context) {
  auto reader = std::make_unique<DeltaReader>(context);
  auto writer = std::make_unique<DeltaWriter>(context, *reader);
  return {std::move(reader), std::move(writer)};
}

}  // namespace tailrace::lake
