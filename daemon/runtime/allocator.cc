// Makes mimalloc the allocator of the whole process, its libraries included. librdkafka allocates
// each record on one thread and frees it on another, which is slow with the C library's; and the
// state cache gains from mimalloc's huge pages. The packaged build does not take over by itself.

#include "allocator.h"

#ifdef TAILRACE_SANITIZED

// A sanitizer has to be the allocator itself.
void tailrace::FitAllocatorTo(size_t /*memory_bytes*/) {}
void tailrace::ReleaseFreedMemory() {}

#else

#include <mimalloc.h>
#include <sys/prctl.h>
// It defines every form of new and delete.
#include <mimalloc-new-delete.h>

void tailrace::FitAllocatorTo(size_t memory_bytes) {
  constexpr size_t kPlentyBytes = size_t{1} << 30;
  constexpr long kPurgeDelayMs = 10;
  // Longer than most tables' commits are apart, so that each finds the last one's buffers. New
  // pages would have to be cleared.
  constexpr long kPurgeDelayWithPlentyMs = 10'000;
  const bool has_plenty = memory_bytes >= kPlentyBytes;
  mi_option_set(mi_option_purge_delay, has_plenty ? kPurgeDelayWithPlentyMs : kPurgeDelayMs);
  if (!has_plenty) prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
}

void tailrace::ReleaseFreedMemory() { mi_collect(true); }

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {

void* malloc(size_t size) noexcept { return mi_malloc(size); }
void* calloc(size_t count, size_t size) noexcept { return mi_calloc(count, size); }
void* realloc(void* block, size_t size) noexcept { return mi_realloc(block, size); }
void free(void* block) noexcept { mi_free(block); }
size_t malloc_usable_size(void* block) noexcept { return mi_usable_size(block); }
void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return mi_aligned_alloc(alignment, size);
}
void* memalign(size_t alignment, size_t size) noexcept { return mi_memalign(alignment, size); }
int posix_memalign(void** block, size_t alignment, size_t size) noexcept {
  return mi_posix_memalign(block, alignment, size);
}
void* valloc(size_t size) noexcept { return mi_valloc(size); }
void* pvalloc(size_t size) noexcept { return mi_pvalloc(size); }

}  // extern "C"
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

#endif
