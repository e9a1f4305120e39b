#pragma once

#include <cstddef>
#include <string>

namespace tailrace {

/// These two respect a container's limits.
size_t UsableCores();
size_t UsableMemoryBytes();

/// `$XDG_CACHE_HOME`, or what stands in for it.
std::string CacheFolder();

}  // namespace tailrace
