#include "connectors/formats/csv_numbers.h"

#include <algorithm>

namespace tailrace {
namespace {

std::optional<std::string> ReadWithMark(std::string_view number, char decimal) {
  const char grouping = decimal == '.' ? ',' : '.';
  const size_t whole_end =
      std::min({number.find(decimal), number.find_first_of("eE"), number.size()});
  if (number.substr(whole_end).contains(grouping) || std::ranges::count(number, decimal) > 1)
    return std::nullopt;
  if (const size_t first_mark = number.find(grouping); first_mark < whole_end) {
    const size_t sign = number.starts_with('-') || number.starts_with('+') ? 1 : 0;
    if (first_mark == sign || first_mark > sign + 3 || number[sign] == '0') return std::nullopt;
    for (size_t i = first_mark; i < whole_end; ++i) {
      if ((number[i] == grouping) != ((whole_end - i) % 4 == 0)) return std::nullopt;
    }
  }
  std::string plain(number);
  std::erase(plain, grouping);
  std::ranges::replace(plain, decimal, '.');
  return plain;
}

}  // namespace

std::optional<std::string> WithoutGrouping(std::string_view number, std::optional<char> decimal) {
  if (decimal) return ReadWithMark(number, *decimal);
  std::optional<std::string> with_point = ReadWithMark(number, '.');
  std::optional<std::string> with_comma = ReadWithMark(number, ',');
  if (with_point && with_comma && with_point != with_comma) return std::nullopt;
  return with_point ? with_point : with_comma;
}

}  // namespace tailrace
