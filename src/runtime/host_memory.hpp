#pragma once

#include <cstdint>

namespace ferry {

/// Aligned to a cache line, and on huge pages when large. Throws std::bad_alloc.
void* allocate_host(std::int64_t bytes);
void release_host(void* memory) noexcept;

}  // namespace ferry
