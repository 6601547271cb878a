#include "runtime/host_memory.hpp"

#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <fstream>
#include <new>

namespace ferry {
namespace {

/// `group` is a path below `mount`. A container sees only the last part of it, as the mount itself.
void lower_to_least(std::int64_t& limit, const std::string& mount, std::string group,
                    const char* file) {
  for (group += '/'; group.find('/') != group.npos;) {
    group.resize(group.rfind('/'));
    // No limit is written as "max".
    if (std::int64_t set = 0; std::ifstream(mount + group + file) >> set) {
      limit = std::min(limit, set);
    }
  }
}

const MemoryLimits& limits() {
  static const MemoryLimits known = [] {
    struct sysinfo machine{};
    sysinfo(&machine);
    const auto bytes = [&](auto units) {
      return static_cast<std::int64_t>(units * machine.mem_unit);
    };
    return within_control_group(
        {bytes(machine.totalram), bytes(machine.totalram + machine.totalswap)});
  }();
  return known;
}

/// Pages of files are left out, since the system can drop them.
std::int64_t bytes_in_use() {
  std::int64_t mapped = 0;
  std::int64_t resident = 0;
  std::int64_t of_files = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident >> of_files;
  return (resident - of_files) * getpagesize();
}

}  // namespace

MemoryLimits within_control_group(MemoryLimits machine, const std::string& root) {
  const std::string mount = root + "/sys/fs/cgroup";
  std::int64_t swap = machine.with_swap - machine.memory;
  std::ifstream groups(root + "/proc/self/cgroup");
  // Each line is NUMBER:CONTROLLERS:PATH. Version 2 names no controllers.
  for (std::string number, controllers, group; std::getline(groups, number, ':') &&
                                               std::getline(groups, controllers, ':') &&
                                               std::getline(groups, group);) {
    if (controllers.empty()) {
      lower_to_least(machine.memory, mount, group, "/memory.max");
      lower_to_least(swap, mount, group, "/memory.swap.max");
    } else if (controllers == "memory") {
      lower_to_least(machine.memory, mount + "/memory", group, "/memory.limit_in_bytes");
      lower_to_least(machine.with_swap, mount + "/memory", group, "/memory.memsw.limit_in_bytes");
    }
  }
  return {machine.memory, std::min(machine.with_swap, machine.memory + swap)};
}

std::int64_t host_memory_bytes() { return limits().memory; }

void require_host_memory(std::int64_t bytes) {
  // Asking costs more than a tiny job, so requests first add up to a part of the whole.
  constexpr std::int64_t kNegligible = 64 << 10;
  constexpr std::int64_t kAlwaysThere = 4 << 20;
  static std::atomic<std::int64_t> unasked = 0;
  if (bytes < 0) throw std::bad_alloc();
  if (bytes < kNegligible) return;
  const std::int64_t requested = unasked += std::min(bytes, std::int64_t{1} << 48);
  if (requested < kAlwaysThere) return;
  const std::int64_t margin = std::min<std::int64_t>(limits().with_swap / 64, 256 << 20);
  if (requested < margin) return;
  if (bytes > limits().with_swap - margin - bytes_in_use()) {
    unasked = margin;
    throw std::bad_alloc();
  }
  unasked = 0;
}

void* allocate_host(std::int64_t bytes) {
  require_host_memory(bytes);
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
