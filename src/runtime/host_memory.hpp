#pragma once

#include <cstdint>
#include <string>

namespace ferry {

struct MemoryLimits {
  std::int64_t memory = 0;
  std::int64_t with_swap = 0;
};

/// Lowers a machine's limits to those of this process's control group and the groups above it, as a
/// container or a batch system sets them. `/proc` and `/sys` are looked for in the folder `root`.
MemoryLimits within_control_group(MemoryLimits machine, const std::string& root = "");

/// The machine's memory without its swap, or the control group's if that is less. It is read once.
std::int64_t host_memory_bytes();

/// Throws std::bad_alloc if memory and swap could not hold this much beside what the process has.
/// Linux would grant it, and kill the process when it is used.
void require_host_memory(std::int64_t bytes);

/// Aligned to a cache line, and on huge pages when large. Throws std::bad_alloc.
void* allocate_host(std::int64_t bytes);
void release_host(void* memory) noexcept;

}  // namespace ferry
