#include "engine/handler/handler_table.h"

#include <algorithm>
#include <cstddef>
#include <cstring>

namespace tailrace {

Result<TailraceHandlerType> ReadHandlerTable(const TailraceHandlerType& table) {
  TailraceHandlerType copy{};
  // Whole entries only, so that a wrong size cannot leave half of a pointer.
  const size_t bytes = std::min(table.size, sizeof(copy)) / sizeof(void*) * sizeof(void*);
  std::memcpy(&copy, &table, bytes);
  if (copy.abi_version > TAILRACE_ABI_VERSION)
    return Invalid("was built with a newer SDK than this daemon has. Run a newer Tailrace");
  const bool has_callbacks =
      copy.aggregate != nullptr || (copy.on_row != nullptr && copy.on_timer != nullptr);
  if (copy.name == nullptr || copy.create == nullptr || !has_callbacks || copy.destroy == nullptr) {
    return Invalid(
        "has a handler whose table of {} bytes lacks `name`, `create`, `on_row`, `on_timer` or "
        "`destroy`. Set them all, and set `size` to sizeof(TailraceHandlerType)",
        table.size);
  }
  return copy;
}

}  // namespace tailrace
