#include "connectors/lake/routed/table_routes.h"

#include <algorithm>
#include <climits>

#include "common/row/portable_name.h"
#include "connectors/lake/model/paths.h"

namespace tailrace::lake {

TableRoutes::TableRoutes(const TableOptions& options) : parent_(FolderOf(options.path)) {
  const std::string_view name = FileNameOf(options.path);
  prefix_ = name.substr(0, name.find('{'));
  suffix_ = name.substr(name.rfind('}') + 1);
}

// Tables are found by these names, so the rule is a stored format.
std::string TableRoutes::FolderFor(std::string_view value) const {
  const bool is_plain = !value.starts_with('.') && std::ranges::all_of(value, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '_' || c == '-';
  });
  std::string folder = prefix_ + (is_plain ? std::string(value) : PortableName(value)) + suffix_;
  return value.empty() || folder.size() > NAME_MAX ? "" : folder;
}

bool TableRoutes::MayBeFolder(std::string_view name) const {
  return name.starts_with(prefix_) && name.ends_with(suffix_);
}

void TableRoutes::NoteCommit(const std::string& folder) {
  const std::scoped_lock lock(mutex_);
  ++commits_[folder];
}

std::map<std::string, uint64_t> TableRoutes::Commits() const {
  const std::scoped_lock lock(mutex_);
  return commits_;
}

}  // namespace tailrace::lake
