#include "connectors/lake/model/table_model.h"

#include <algorithm>
#include <array>

namespace tailrace::lake {

std::string_view NameOf(TableFormat format) {
  return std::array{"delta", "iceberg", "hudi"}.at(static_cast<size_t>(format));
}

std::string_view MetadataFolderOf(TableFormat format) {
  return std::array{"_delta_log", "metadata", ".hoodie"}.at(static_cast<size_t>(format));
}

std::unexpected<Error> Unsupported(std::string_view location, std::string_view feature,
                                   std::string_view remedy) {
  return Invalid("{} has {}, which Tailrace cannot translate. {}", location, feature, remedy);
}

std::unexpected<Error> Unwritable(std::string_view location, std::string_view feature) {
  return Invalid(
      "{} has {}, which Tailrace does not write and cannot build on. Write to a new path; or, if "
      "it "
      "is a target, remove its metadata to have it synced afresh",
      location, feature);
}

Status LoadBesideCleanUp(const std::function<Status()>& load) {
  constexpr int kAttempts = 4;
  for (int attempt = 1;; ++attempt) {
    Status loaded = load();
    const bool misses_file =
        FailedWith(loaded, ErrorKind::kNotFound) || FailedWith(loaded, ErrorKind::kCorrupt);
    if (!misses_file || attempt == kAttempts) return loaded;
  }
}

void ApplyProperties(const Properties& changes, Properties& properties) {
  for (const auto& [name, value] : changes) {
    properties[name] = value;
    if (value.empty()) properties.erase(name);
  }
}

Properties OwnPropertiesIn(Properties properties) {
  std::erase_if(properties,
                [](const auto& entry) { return !entry.first.starts_with("tailrace."); });
  return properties;
}

void TableState::ApplyFiles(const TableCommit& commit) {
  for (const std::string& path : commit.removed) files.erase(path);
  for (const std::string& prefix : commit.removed_prefixes) {
    for (auto file = files.lower_bound(prefix);
         file != files.end() && file->first.starts_with(prefix);) {
      file = files.erase(file);
    }
  }
  for (const DataFile& file : commit.added) files[file.path] = file;
  for (const auto& [path, deleted] : commit.masked) files.at(path).deleted = deleted;
}

bool TableState::HasDeletedRows() const {
  return std::ranges::any_of(files,
                             [](const auto& entry) { return !entry.second.deleted.Empty(); });
}

bool TableCommit::HasDeletedRows() const {
  return !masked.empty() ||
         std::ranges::any_of(added, [](const DataFile& file) { return !file.deleted.Empty(); });
}

std::string TableState::Property(const std::string& name) const {
  const auto found = properties.find(name);
  return found == properties.end() ? "" : found->second;
}

}  // namespace tailrace::lake
