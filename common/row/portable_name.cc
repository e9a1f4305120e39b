#include "common/row/portable_name.h"

#include <bit>
#include <cctype>

namespace tailrace {

std::string PortableName(std::string_view name) {
  std::string portable;
  for (size_t at = 0; at < name.size();) {
    const auto first = static_cast<unsigned char>(name[at++]);
    const int length = std::countl_one(first);
    if (length == 0) {
      portable += std::isalnum(first) != 0 ? static_cast<char>(first) : '_';
      continue;
    }
    unsigned code_point = first & (0x7FU >> length);
    for (int more = length - 1; more > 0 && at < name.size(); --more)
      code_point = (code_point << 6) | (static_cast<unsigned char>(name[at++]) & 0x3FU);
    portable += fmt::format("_x{:X}", code_point);
  }
  return portable.empty() || std::isdigit(portable[0]) != 0 ? "_" + portable : portable;
}

Schema WithPortableNames(Schema schema) {
  for (auto& [name, type] : schema) {
    name = PortableName(name);
    type.children = WithPortableNames(std::move(type.children));
  }
  return schema;
}

}  // namespace tailrace
