#pragma once

#include <span>
#include <string_view>

namespace tailrace {

struct PageFile {
  /// With a slash in front.
  std::string_view name;
  std::string_view type;
  std::string_view text;
};

/// The files of status/page/, which the build puts into the binary.
std::span<const PageFile> PageFiles();

}  // namespace tailrace
