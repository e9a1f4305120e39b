#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tailrace {

/// Rewrites a number such as `1.234,5` as `1234.5`. `decimal` is a point or a comma; without it,
/// only a number that reads one way is taken. Empty if the marks make no sense.
std::optional<std::string> WithoutGrouping(std::string_view number, std::optional<char> decimal);

}  // namespace tailrace
