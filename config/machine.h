#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace tailrace {

/// These two respect the limits of a container or a service, and of the groups above it.
size_t UsableCores();
size_t UsableMemoryBytes();

/// Those limits, from the files of /proc and /sys under `root`.
struct GroupLimits {
  static GroupLimits Read(const std::string& root);

  size_t cores = SIZE_MAX;
  size_t memory_bytes = SIZE_MAX;
};

/// `$XDG_CACHE_HOME`, or what stands in for it.
std::string CacheFolder();

}  // namespace tailrace
