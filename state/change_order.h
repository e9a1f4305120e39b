#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "state/changes.h"

namespace tailrace {

/// Sorts the changes of all `runs` by key. Each run is a sequence of encoded changes, and the
/// result points into them. Of changes with the same key it keeps one: a put, if there is any.
std::vector<Change> SortChanges(std::span<const std::string_view> runs);

}  // namespace tailrace
