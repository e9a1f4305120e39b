#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tailrace {

/// A sentence for someone who typed `given`: the nearest of `known` if it is near, else them all.
std::string SuggestAmong(std::string_view given, const std::vector<std::string>& known);

}  // namespace tailrace
