#include "connectors/lake/delta/delta_reader.h"

#include <algorithm>

#include "common/row/text_values.h"
#include "connectors/lake/delta/delta_protocol.h"
#include "connectors/lake/delta/delta_schema.h"
#include "connectors/lake/delta/delta_vectors.h"
#include "connectors/storage/any_storage.h"
#include "connectors/web/percent_encoding.h"

namespace tailrace::lake {
namespace {

Result<PartitionValues> PartitionOf(const Json& add, const TableLayout& layout,
                                    const std::string& path) {
  PartitionValues values;
  for (const std::string& name : layout.partition_by) {
    const Column& column = layout.ColumnNamed(name);
    const Json text = add.at("partitionValues").value(PhysicalNameOf(column), Json());
    values[name] = std::nullopt;
    if (text.is_null() || text.get_ref<const std::string&>().empty()) continue;
    const std::optional<Value> value = column.type.kind == ColumnKind::kBinary
                                           ? std::nullopt
                                           : ValueOf(text.get<std::string>(), column.type);
    if (!value)
      return Unsupported(path, fmt::format("the partition value {} for the {} {}", text.dump(),
                                           ToString(column.type), name));
    values[name] = TextOf(*value, column.type);
  }
  return values;
}

bool IsPartitionedAs(const Json& add, const TableLayout& layout) {
  const Json& values = add.at("partitionValues");
  return values.size() == layout.partition_by.size() + layout.transforms.size() &&
         std::ranges::all_of(layout.partition_by, [&](const std::string& name) {
           return values.contains(PhysicalNameOf(layout.ColumnNamed(name)));
         });
}

// A file with another deletion vector counts as another file. But where we only replace a vector,
// the tombstone serves to keep that vector's file, and the last one for each such file is enough.
std::string TombstoneKey(const std::string& path, const Json& action) {
  if (action.value(Json::json_pointer("/tags") / kOwnRemovalTag, Json()) == kVectorRemoval)
    return "\n" + action.value(Json::json_pointer("/deletionVector/pathOrInlineDv"), "");
  if (!action.contains("deletionVector")) return path;
  const Json& vector = action["deletionVector"];
  return fmt::format("{}\n{}@{}", path, vector.value("pathOrInlineDv", ""),
                     vector.value("offset", Json()).dump());
}

Properties ConfigurationOf(const Json& metadata) {
  Properties properties;
  for (const auto& [name, value] :
       metadata.value("configuration", Json::object()).get<Json::object_t>()) {
    if (value.is_string()) properties[name] = value;
  }
  return properties;
}

}  // namespace

std::string DeltaReader::PathOf(const Json& action) const {
  const std::string uri = action.at("path");
  const std::string path = PercentDecode(PlainLocation(uri));
  return path.starts_with('/') || uri.contains("://") ? path : context_.path + "/" + path;
}

Result<Micros> DeltaReader::TimeOf(int64_t version) const {
  return TRY(context_.storage.Open(log_ + "/" + DeltaCommitName(version)))->ModifiedAt() /
         kMillisecond * kMillisecond;
}

Result<DataFile> DeltaReader::FileOf(const Json& add) const {
  if (!state_.layout) return Damaged(log_, "it does not describe the table");
  DataFile file{.path = PathOf(add), .bytes = add.at("size")};
  file.partition = TRY(PartitionOf(add, *state_.layout, file.path));
  if (add.contains("baseRowId"))
    file.lineage = {add["baseRowId"], add.value("defaultRowCommitVersion", int64_t{0})};
  return file;
}

Result<TableCommit> DeltaReader::FilesOf(DeltaActions& actions) const {
  // To give a live file new statistics or row ids, Delta adds it again and removes nothing.
  TableCommit commit{.is_rewrite = !actions["remove"].empty() || !actions["add"].empty()};
  for (const Json& remove : actions["remove"]) {
    commit.removed.push_back(PathOf(remove));
    commit.is_rewrite &= !remove.value("dataChange", true);
  }
  for (const Json& add : actions["add"]) {
    commit.added.push_back(TRY(FileOf(add)));
    commit.is_rewrite &= !add.value("dataChange", true);
  }
  return commit;
}

Status DeltaReader::ApplyTableActions(DeltaActions& actions) {
  for (const Json& protocol : actions["protocol"]) snapshot_.protocol = protocol;
  for (const Json& metadata : actions["metaData"]) snapshot_.metadata = metadata;
  if (!actions["metaData"].empty()) {
    // Features are checked before the columns, since an unknown feature explains a failure better.
    TRY(CheckDeltaReadable(context_.path, snapshot_.protocol));
    state_.layout = TRY(FromDeltaMetadata(context_.path, snapshot_.metadata));
    state_.table_id = snapshot_.metadata.value("id", "");
  }
  if (!state_.layout) return Damaged(log_, "it does not describe the table");
  for (const Json& txn : actions["txn"]) {
    snapshot_.transaction_lines[txn.at("appId")] = DeltaLine("txn", txn);
    snapshot_.transactions[txn.at("appId")] = txn.at("version");
  }
  for (const Json& domain : actions["domainMetadata"]) {
    snapshot_.domains[domain.at("domain")] = DeltaLine("domainMetadata", domain);
    if (domain.value("removed", false)) snapshot_.domains.erase(domain.at("domain"));
  }
  if (!actions["metaData"].empty() || !actions["txn"].empty()) {
    state_.properties = ConfigurationOf(snapshot_.metadata);
    AddProgress(snapshot_.transactions, state_.properties);
  }
  return {};
}

Status DeltaReader::ApplyFileActions(DeltaActions& actions) {
  state_.ApplyFiles(TRY(FilesOf(actions)));
  for (const Json& remove : actions["remove"]) {
    const std::string path = PathOf(remove);
    snapshot_.adds.erase(path);
    snapshot_.unread_vectors.erase(path);
    snapshot_.tombstones[TombstoneKey(path, remove)] = {
        remove.value("deletionTimestamp", int64_t{0}),
        remove.value("tags", Json()).contains(kOwnRemovalTag), DeltaLine("remove", remove)};
  }
  for (const Json& add : actions["add"]) {
    const std::string path = PathOf(add);
    snapshot_.adds[path] = DeltaLine("add", add);
    snapshot_.tombstones.erase(TombstoneKey(path, add));
    snapshot_.unread_vectors.erase(path);
    if (add.contains("deletionVector")) snapshot_.unread_vectors[path] = add["deletionVector"];
  }
  return {};
}

// Partition values are kept by their columns' names, which a rename changes.
Status DeltaReader::ReadPartitionsAgain() {
  for (auto& [path, file] : state_.files)
    file.partition = TRY(FileOf(ParseJson(snapshot_.adds.at(path)).at("add"))).partition;
  return {};
}

// Only those of the head are read, since earlier ones may have been cleaned up.
Status DeltaReader::ReadVectors() {
  VectorReader vectors(context_);
  for (const auto& [path, descriptor] : std::exchange(snapshot_.unread_vectors, {})) {
    if (context_.reads_deletes) state_.files.at(path).deleted = TRY(vectors.Read(descriptor));
  }
  return {};
}

Status DeltaReader::Apply(int64_t version, DeltaActions& actions) {
  const std::vector<std::string> partition_by =
      state_.layout ? state_.layout->partition_by : std::vector<std::string>();
  TRY(ApplyTableActions(actions));
  const bool had_files = !state_.files.empty();
  TRY(ApplyFileActions(actions));
  if (had_files && state_.layout && state_.layout->partition_by != partition_by)
    TRY(ReadPartitionsAgain());
  snapshot_.version = version;
  state_.last_commit = std::to_string(version);
  // A checkpoint may have outlived its commit.
  const Result<Micros> time = TimeOf(version);
  state_.last_commit_time = FailedWith(time, ErrorKind::kNotFound) ? 0 : TRY(time);
  return {};
}

void DeltaReader::ForgetExpiredTombstones() {
  if (snapshot_.tombstones.size() <= tombstone_limit_) return;
  const TombstoneRetention retention(state_, context_.settings);
  std::erase_if(snapshot_.tombstones,
                [&](const auto& entry) { return !retention.Keeps(entry.second); });
  tombstone_limit_ = 2 * snapshot_.tombstones.size();
}

Status DeltaReader::ReadNewCommits() {
  while (true) {
    DeltaActions actions;
    const Status read =
        ReadDeltaActions(context_.storage, log_, DeltaCommitName(snapshot_.version + 1), actions);
    if (FailedWith(read, ErrorKind::kNotFound)) return {};
    TRY(read);
    TRY(Apply(snapshot_.version + 1, actions));
  }
}

Status DeltaReader::Reload() {
  state_ = {};
  snapshot_ = {};
  const std::vector<std::string> names = TRY(context_.storage.List(log_));
  if (const auto checkpoints = DeltaCheckpointsIn(names); !checkpoints.empty()) {
    const auto& [version, parts] = *checkpoints.rbegin();
    DeltaActions actions;
    for (const std::string& part : parts)
      TRY(ReadDeltaActions(context_.storage, log_, part, actions));
    TRY(Apply(version, actions));
    snapshot_.checkpoint = version;
  }
  TRY(ReadNewCommits());
  for (const std::string& name : names) {
    if (DeltaVersionOf(name) > snapshot_.version && name.ends_with(".json")) {
      return Damaged(log_ + "/" + DeltaCommitName(snapshot_.version + 1),
                     "it is missing, and no checkpoint covers it");
    }
  }
  return {};
}

Status DeltaReader::Update() {
  // If the last commit that was read is gone or has another time, the log was cleaned up or
  // replaced, and must be read again.
  const bool can_go_on = snapshot_.version >= 0 &&
                         TimeOf(snapshot_.version).value_or(kNoTime) == state_.last_commit_time;
  TRY(can_go_on ? ReadNewCommits() : Reload());
  // A later checkpoint shows that the log was cleaned up while we read it. What we took for its
  // head may then be a commit that a stale writer made in the past.
  const int64_t hinted = TRY(HintedDeltaCheckpoint(context_.storage, log_));
  if (hinted > snapshot_.version) TRY(Reload());
  if (hinted <= snapshot_.version) snapshot_.checkpoint = std::max(snapshot_.checkpoint, hinted);
  if (snapshot_.version < 0) return {};
  TRY(CheckDeltaReadable(context_.path, snapshot_.protocol));
  return ReadVectors();
}

Status DeltaReader::Refresh() {
  TRY(LoadBesideCleanUp([&] {
    Status updated = CatchJsonErrors(log_, [&] { return Update(); });
    if (!updated) snapshot_.version = -1;
    return updated;
  }));
  ForgetExpiredTombstones();
  return {};
}

Result<const KeptHistory*> DeltaReader::Kept() {
  kept_.since = KeptSince(state_, kFileRetentionProperty);
  return &kept_;
}

Result<TableCommit> DeltaReader::ReadCommit(int64_t version) const {
  DeltaActions actions;
  const Status read = ReadDeltaActions(context_.storage, log_, DeltaCommitName(version), actions);
  if (FailedWith(read, ErrorKind::kNotFound)) {
    return Fail(ErrorKind::kNotFound, "the source's version {} has been cleaned from its log",
                version);
  }
  TRY(read);
  for (const Json& add : actions["add"]) {
    if (state_.layout && !IsPartitionedAs(add, *state_.layout))
      return Fail(ErrorKind::kNotFound, "the source's version {} had other partitions", version);
  }
  TableCommit commit = TRY(FilesOf(actions));
  commit.id = std::to_string(version);
  const auto has_vector = [](const Json& action) { return action.contains("deletionVector"); };
  if (std::ranges::any_of(actions["add"], has_vector) ||
      std::ranges::any_of(actions["remove"], has_vector))
    commit.unread_deletes = UnreadDeletes::kOwn;
  // Apache XTable finds a version by its file's time.
  commit.time = TRY(TimeOf(version));
  for (const Json& metadata : actions["metaData"]) commit.properties = ConfigurationOf(metadata);
  DeltaTransactions transactions;
  for (const Json& txn : actions["txn"]) transactions[txn.at("appId")] = txn.at("version");
  AddProgress(transactions, commit.properties);
  return commit;
}

Result<std::vector<TableCommit>> DeltaReader::CommitsAfter(const std::string& id) {
  const int64_t after = ParseInteger(id).value_or(-1);
  if (after < 0 || after > snapshot_.version)
    return Fail(ErrorKind::kNotFound, "the source has no version {}", id);
  std::vector<TableCommit> commits;
  for (int64_t version = after + 1; version <= snapshot_.version; ++version)
    commits.push_back(TRY(CatchJsonErrors(log_, [&] { return ReadCommit(version); })));
  return commits;
}

}  // namespace tailrace::lake
