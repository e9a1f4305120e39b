#include "connectors/lake/iceberg/metadata_files.h"

#include <algorithm>

#include "common/row/text_values.h"
#include "connectors/file/stream_filters.h"
#include "connectors/lake/model/hadoop_files.h"
#include "connectors/lake/model/table_model.h"

namespace tailrace::lake {
namespace {

constexpr std::string_view kMetadataSuffix = ".metadata.json";
constexpr const char* kHintName = "/version-hint.text";

Result<std::string> ReadGzipFile(Storage& storage, const std::string& path) {
  const std::unique_ptr<StoredFile> file = TRY(storage.Open(path));
  const std::unique_ptr<ByteStream> stream = Gunzip(OpenBytes(*file, file->Size()));
  std::string text;
  std::string chunk(64 * kKiB, '\0');
  while (const size_t size = TRY(At(path, stream->Read(chunk)))) text.append(chunk, 0, size);
  return text;
}

}  // namespace

std::optional<int64_t> NumberOfMetadata(std::string_view name) {
  if (!name.ends_with(kMetadataSuffix) && !name.ends_with(".metadata.json.gz")) return std::nullopt;
  if (name.starts_with('v')) return ParseInteger(name.substr(1, name.find('.') - 1));
  return ParseInteger(name.substr(0, name.find('-')));
}

std::optional<int64_t> IcebergVersionOf(std::string_view name) {
  return name.starts_with('v') ? NumberOfMetadata(name) : std::nullopt;
}

bool IsCompressedMetadata(std::string_view name) {
  return name.ends_with(".gz.metadata.json") || name.ends_with(".gz");
}

Result<Json> ReadMetadataFile(Storage& storage, const std::string& path) {
  const std::string text =
      TRY(IsCompressedMetadata(path) ? ReadGzipFile(storage, path) : storage.Read(path));
  return CatchJsonErrors(path, [&] { return Result<Json>(ParseJson(text)); });
}

// The listing decides, since `version-hint.text` may be stale. The hint only breaks a tie between
// two files that a catalog gave the same number.
Result<std::string> MetadataFinder::Newest(const std::vector<std::string>& listing) {
  ByNumber files;
  for (const std::string& name : listing) {
    if (const std::optional<int64_t> number = NumberOfMetadata(name))
      files[*number].push_back(name);
  }
  if (files.empty()) return "";
  const std::vector<std::string>& last = files.rbegin()->second;
  std::string newest = last[0];
  if (last.size() > 1) {
    newest = storage_.Read(folder_ + kHintName).value_or("") + std::string(kMetadataSuffix);
    if (!std::ranges::contains(last, newest)) {
      return Unsupported(folder_,
                         fmt::format("both {} and {}, between which only its catalog can decide",
                                     last[0], last[1]),
                         "Name the table in its catalog");
    }
  }
  TRY(CheckOneTable(files, newest));
  return newest;
}

// A table that is dropped without a purge leaves its files, and one that a catalog then makes in
// that folder counts from 0 again. Its files show as a number that comes twice, or as a run of
// numbers below the old table's. So only the first of each run, and such twins, need to be read.
Status MetadataFinder::CheckOneTable(const ByNumber& files, const std::string& newest) {
  std::map<std::string, std::string> tables;
  for (const auto& [number, names] : files) {
    if (names.size() == 1 && files.contains(number - 1)) continue;
    for (const std::string& name : names) {
      if (IcebergVersionOf(name) || name == newest) continue;
      if (!tables.contains(newest)) tables[newest] = TRY(TableOf(newest));
      tables[name] = TRY(TableOf(name));
      if (tables[name].empty() || tables[name] == tables[newest]) continue;
      return Invalid(
          "{} has the metadata of two tables, as after one was dropped and made again: {} and {}. "
          "Name the table in its catalog, or remove the dropped table's metadata files",
          folder_, newest, name);
    }
  }
  tables_ = std::move(tables);
  return {};
}

// Empty for a file that a failed commit left half written, and in the first tables of version 1.
Result<std::string> MetadataFinder::TableOf(const std::string& name) {
  if (tables_.contains(name)) return tables_.at(name);
  const Result<Json> metadata = ReadMetadataFile(storage_, folder_ + "/" + name);
  if (FailedWith(metadata, ErrorKind::kCorrupt)) return "";
  return TRY(metadata).contains("table-uuid") ? (*metadata)["table-uuid"].dump() : "";
}

bool IsHintBehind(Storage& storage, const std::string& folder, std::string_view name) {
  const std::optional<int64_t> version = IcebergVersionOf(name);
  return version &&
         ParseInteger(storage.Read(folder + kHintName).value_or("")).value_or(*version) < *version;
}

// Some readers trust the hint without listing the folder, so a slow writer must not leave it behind
// a faster writer's commit. That is why this lists the folder again after each write. The hint is a
// version number, or the name of a catalog's file.
Status PointHintAt(Storage& storage, const std::string& folder, std::string name) {
  const std::string hint = folder + kHintName;
  while (const std::optional<int64_t> number = NumberOfMetadata(name)) {
    const std::string old = storage.Read(hint).value_or("");
    if (ParseInteger(old.substr(0, old.find('-'))).value_or(-1) >= *number) break;
    const bool is_numbered = IcebergVersionOf(name).has_value();
    TRY(ReplaceHadoopFile(
        storage, hint,
        is_numbered ? std::to_string(*number) : name.substr(0, name.rfind(kMetadataSuffix))));
    // With a catalog, a newer file in the folder may belong to a commit that failed, so it is not
    // followed.
    if (!is_numbered) break;
    for (const std::string& other : TRY(storage.ListAfter(folder, "v"))) {
      if (IcebergVersionOf(other) > IcebergVersionOf(name)) name = other;
    }
  }
  return {};
}

}  // namespace tailrace::lake
