#pragma once

#include <cstddef>
#include <fstream>

#include <unistd.h>

namespace tailrace {

inline size_t ResidentBytes() {
  size_t all_pages = 0;
  size_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> all_pages >> resident_pages;
  return resident_pages * static_cast<size_t>(sysconf(_SC_PAGESIZE));
}

}  // namespace tailrace
