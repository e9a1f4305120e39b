// Tables' metadata and checkpoints. An input is a file's path, a line feed, and its new content.

#include <filesystem>

#include "connectors/lake/table.h"
#include "connectors/storage/local_storage.h"
#include "engine/checkpoint/topology.h"
#include "engine/inspect/checkpoint_report.h"
#include "engine/inspect/verify.h"
#include "engine/testing/memory_storage.h"
#include "fuzz/targets.h"

namespace tailrace::fuzz {
namespace {

std::string BaseFolder() {
  const char* folder = std::getenv("TAILRACE_FUZZ_BASE");
  return folder == nullptr ? "" : folder;
}

// The base folder in memory, with one file replaced for as long as this lives.
class Altered {
 public:
  explicit Altered(std::string_view input)
      : name_(input.substr(0, input.find('\n'))),
        file_(Files().files.find(fmt::format("{}/{}", BaseFolder(), name_))),
        is_known_(file_ != Files().files.end()) {
    if (IsKnown())
      original_ =
          std::exchange(file_->second, input.substr(std::min(name_.size() + 1, input.size())));
  }
  ~Altered() {
    if (IsKnown()) file_->second = std::move(original_);
  }

  static MemoryStorage& Files() {
    static MemoryStorage storage = [] {
      MemoryStorage loaded;
      for (const auto& entry : std::filesystem::recursive_directory_iterator(BaseFolder())) {
        if (entry.is_regular_file())
          loaded.files[entry.path()] = LocalStorage().Read(entry.path()).value();
      }
      return loaded;
    }();
    return storage;
  }

  bool IsKnown() const { return is_known_; }
  std::string_view Name() const { return name_; }
  const std::string& Path() const { return file_->first; }
  std::string_view Content() const { return file_->second; }
  std::string_view Original() const { return original_; }

 private:
  std::string_view name_;
  std::map<std::string, std::string>::iterator file_;
  bool is_known_;
  std::string original_;
};

template <class Record>
void CheckRecord(std::string_view body) {
  const Result<Record> record = Decode<Record>("input", body);
  if (!record) return;
  const std::string text = Encode(*record);
  Require(Encode(Decode<Record>("input", text).value()) == text,
          "a record reads back as it was written");
  if constexpr (std::is_same_v<Record, Topology>) {
    for (const auto& op : record->operators) {
      for (const auto& variable : op.second.variables) std::ignore = LayoutOf(variable.second);
    }
  }
}

}  // namespace

void Tables(std::string_view input) {
  const Altered file(input);
  if (!file.IsKnown()) return;
  const std::string folder =
      fmt::format("{}/{}", BaseFolder(), file.Name().substr(0, file.Name().find('/')));
  for (const lake::TableFormat format : lake::kAllFormats) {
    if (!file.Name().contains(fmt::format("/{}/", lake::MetadataFolderOf(format)))) continue;
    const lake::Table table(format, {Altered::Files(), folder});
    if (!table.Reader().Refresh() || !table.State().layout) continue;
    std::ignore = table.Writer().CheckWritable();
    std::ignore = table.Reader().CommitsAfter(
        format == lake::TableFormat::kDelta ? "0" : table.State().last_commit);
    for (const auto& property : table.State().properties)
      std::ignore = DecodeMarker("input", property.second);
  }
}

void Checkpoint(std::string_view input) {
  const Altered file(input);
  if (!file.IsKnown() || !file.Original().starts_with("tailrace ")) return;
  // The checksum keeps most inputs from the parsers behind it, so they get the body directly too.
  const std::string_view body = file.Content().substr(file.Content().find('\n') + 1);
  CheckRecord<CheckpointIdentity>(body);
  CheckRecord<SnapshotManifest>(body);
  CheckRecord<RollbackRequest>(body);
  CheckRecord<ErasureRequest>(body);
  CheckRecord<CommitRecord>(body);
  CheckRecord<OffsetsEntry>(body);
  CheckRecord<Topology>(body);
  CheckRecord<Plan>(body);
  CheckRecord<Pin>(body);

  const bool is_whole = CheckSealed(Altered::Files(), file.Path()).has_value();
  Require(is_whole || file.Content() != file.Original(), "an unchanged file is whole");
  const auto log = CheckpointLog::OpenExisting(Altered::Files(), BaseFolder() + "/checkpoint");
  if (!log) return;
  Require(is_whole || !VerifyCheckpoint(*log), "a damaged file is found");
  if (const std::optional<Commit> head = log->ReadHead().value_or(std::nullopt))
    std::ignore = DescribeBatch(*log, *head);
}

}  // namespace tailrace::fuzz
