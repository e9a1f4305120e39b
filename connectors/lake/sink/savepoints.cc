#include "connectors/lake/sink/savepoints.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "common/base/crash_points.h"
#include "common/base/hash.h"
#include "common/base/json.h"
#include "common/ports/sealed_file.h"
#include "connectors/lake/model/data_files.h"
#include "connectors/lake/model/keyed_properties.h"
#include "connectors/lake/model/paths.h"
#include "connectors/lake/model/table_folders.h"
#include "connectors/lake/sink/table_markers.h"

namespace tailrace::lake {
namespace {

constexpr FileFormat kSavepointFormat{"savepoint", 1};

// Two pins of the same batches share it.
std::string SavepointName(const std::string& writer, const PinnedPoint& pin) {
  return WriterTag(writer) + "-" +
         Checksum::Of(fmt::format("{} {}", pin.checkpoint, fmt::join(pin.batches, " ")));
}

// A line of JSON, and then a Roaring bitmap for each of its `files`.
std::string EncodeSavepoint(const Savepoint& savepoint) {
  Json files = Json::array();
  std::string bitmaps;
  for (const auto& [path, deleted] : savepoint.files) {
    files.push_back(path);
    AppendBitmap(deleted.Positions(), bitmaps);
  }
  const Json fields = {{"tag", savepoint.tag},
                       {"instant", savepoint.instant},
                       {"rows", savepoint.rows},
                       {"digest", savepoint.digest},
                       {"files", files}};
  return fields.dump() + '\n' + bitmaps;
}

Result<Savepoint> DecodeSavepoint(const std::string& path, std::string_view body) {
  return CatchJsonErrors(path, [&]() -> Result<Savepoint> {
    const Json fields = ParseJson(body.substr(0, body.find('\n')));
    body.remove_prefix(body.find('\n') + 1);
    Savepoint savepoint{fields.at("tag"), fields.at("instant"), fields.at("rows"),
                        fields.at("digest")};
    for (const std::string file : fields.at("files")) {
      std::optional<Bitmap> deleted = TakeBitmap(body);
      if (!deleted) return Damaged(path, "a bitmap is cut short");
      savepoint.files[file] = DeletedRows(*std::move(deleted));
    }
    return savepoint;
  });
}

}  // namespace

std::string WriterTag(const std::string& writer) {
  constexpr size_t kFirstGroupOfUuid = 8;
  return Checksum::Of(writer).substr(0, kFirstGroupOfUuid);
}

bool Savepoint::Precedes(const std::string& path) const {
  return FileNameOf(path).starts_with(tag) && InstantOf(path) > instant;
}

std::string Savepoint::DigestOfRest(const TableState& table) const {
  uint64_t sum = 0;
  for (const auto& [path, file] : table.files) {
    if (!Precedes(path)) sum += Hash(FileNameOf(path), file.deleted.Count());
  }
  return std::to_string(sum);
}

Savepoints::Savepoints(Storage& storage, const SinkTable& table)
    : storage_(storage),
      table_(table),
      folder_(fmt::format("{}/{}/savepoints", table.Path(), kOwnFolder)) {}

Result<bool> Savepoints::IsPast(const std::string& writer, const PinnedPoint& pin) const {
  return std::ranges::any_of(
      TRY(ReadMarkers(table_.State(), table_.Location())), [&](const Marker& marker) {
        return marker.pipeline + "." + marker.sink == writer && pin.IsBefore(marker);
      });
}

Savepoint Savepoints::Describe(const std::string& writer) const {
  const TableState& state = table_.State();
  Savepoint savepoint{WriterTag(writer), LastCommittedInstant(state), RowCountOf(state, writer)};
  savepoint.digest = savepoint.DigestOfRest(state);
  if (!IsKeyed(state)) return savepoint;
  for (const auto& [path, file] : state.files)
    savepoint.files.emplace(RelativeTo(table_.Path(), path).value_or(path), file.deleted);
  return savepoint;
}

Status Savepoints::TakeDue(const Pins& pins) {
  for (const PinnedPoint& pin : pins.points) {
    const std::string name = SavepointName(pins.writer, pin);
    if (!pin.is_reached || settled_.contains(name)) continue;
    if (!TRY(IsPast(pins.writer, pin))) {
      TRY(pins.check_owner());
      const Result<FileRef> created = CreateSealed(storage_, folder_, name, kSavepointFormat,
                                                   EncodeSavepoint(Describe(pins.writer)));
      // One from before a crash has the same rows, perhaps in other files.
      if (!FailedWith(created, ErrorKind::kAlreadyExists)) TRY(created);
      CrashPoint("savepoint-written");
    }
    settled_.insert(name);
    if (pinned_) pinned_->insert(name);
  }
  return {};
}

Status Savepoints::DropUnpinned(const Pins& pins) {
  std::set<std::string> pinned;
  for (const PinnedPoint& pin : pins.points) pinned.insert(SavepointName(pins.writer, pin));
  if (pinned == pinned_) return {};
  for (const std::string& name : TRY(storage_.List(folder_))) {
    // A keyed table has one writer, so another's savepoints are from before a take-over.
    const bool is_ours = name.starts_with(WriterTag(pins.writer)) || IsKeyed(table_.State());
    if (!is_ours || pinned.contains(name)) continue;
    TRY(pins.check_owner());
    TRY(storage_.Delete(folder_ + "/" + name));
    settled_.erase(name);
  }
  pinned_ = std::move(pinned);
  return {};
}

Result<Savepoint> Savepoints::Read(const std::string& name) const {
  const std::string path = folder_ + "/" + name;
  return DecodeSavepoint(path, TRY(ReadSealed(storage_, path, kSavepointFormat)).body);
}

Result<std::optional<Savepoint>> Savepoints::For(const std::string& writer,
                                                 const PinnedPoint& pin) const {
  if (!pin.is_reached && !TRY(IsPast(writer, pin))) return std::nullopt;
  Result<Savepoint> read = Read(SavepointName(writer, pin));
  if (!FailedWith(read, ErrorKind::kNotFound)) return TRY(std::move(read));
  return Invalid(
      "{} already had later rows when the pin was set, or has lost its _tailrace/savepoints. So "
      "they cannot be told from the earlier "
      "ones. Choose a pin that was set without --batch, or start a new checkpoint and table with "
      "`run --from`",
      table_.Location());
}

Result<std::vector<Savepoint>> Savepoints::All() const {
  std::vector<Savepoint> all;
  for (const std::string& name : TRY(storage_.List(folder_))) {
    if (name.starts_with('.')) continue;
    Result<Savepoint> read = Read(name);
    if (!FailedWith(read, ErrorKind::kNotFound)) all.push_back(TRY(std::move(read)));
  }
  return all;
}

}  // namespace tailrace::lake
