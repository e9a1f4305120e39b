#pragma once

#include <cstddef>

namespace tailrace {

/// With little memory, gives up huge pages and returns what is freed soon. Both cost speed, and
/// spare some tens of MiB.
void FitAllocatorTo(size_t memory_bytes);

/// Returns all freed memory to the system. The allocator does so by itself only after many more
/// allocations, which may be long in coming when values are large.
void ReleaseFreedMemory();

}  // namespace tailrace
