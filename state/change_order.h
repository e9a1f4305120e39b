#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "state/changes.h"

namespace tailrace {

/// The changes of all runs, in the order of their keys. They point into the runs.
std::vector<Change> SortChanges(std::span<const std::string_view> runs);

}  // namespace tailrace
