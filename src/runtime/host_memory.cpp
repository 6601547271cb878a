#include "runtime/host_memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <new>

namespace ferry {

void* allocate_host(std::int64_t bytes) {
  constexpr std::int64_t kCacheLine = 64;
  constexpr std::int64_t kHugePage = 2 << 20;
  const bool huge = bytes >= kHugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? kHugePage : kCacheLine, std::max<std::int64_t>(bytes, 1)) !=
      0) {
    throw std::bad_alloc();
  }
  // Only advice: it spares page faults and TLB misses where the kernel takes it.
  if (huge) madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

void release_host(void* memory) noexcept { std::free(memory); }

}  // namespace ferry
