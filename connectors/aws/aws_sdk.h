#pragma once

namespace tailrace {

/// Call it before any use of Amazon's SDK, which is never shut down. Thread-safe.
void StartAwsSdk();

}  // namespace tailrace
