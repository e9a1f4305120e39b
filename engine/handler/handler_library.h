#pragma once

#include <string>

#include "common/result.h"
#include "engine/sdk/tailrace/abi.h"

namespace tailrace {

/// Loads a library, for the rest of the process, and finds a handler in it. A path without a slash
/// is looked for in the `lib` folder beside the binary's own, then as the system's loader does.
Result<const TailraceHandlerType*> LoadHandler(const std::string& library, const std::string& name);

}  // namespace tailrace
