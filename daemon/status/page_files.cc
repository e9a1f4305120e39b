#include "daemon/status/page_files.h"

#include <array>

namespace tailrace {

std::span<const PageFile> PageFiles() {
  static constexpr auto kFiles = std::to_array<PageFile>({
#include "page_files.inc"
  });
  return kFiles;
}

}  // namespace tailrace
