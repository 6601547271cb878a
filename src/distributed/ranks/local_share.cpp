// A rank's share of its machine's GPUs and cores.

#include <fmt/core.h>
#include <sched.h>

#include "distributed/ranks/collectives.hpp"
#include "ferry/error.hpp"

namespace ferry::distributed {
namespace {

int count_gpus() {
  for (int count = 0;; ++count) {
    try {
      static_cast<void>(Device(fmt::format("cuda:{}", count)));
    } catch (const Error&) {
      return count;
    }
  }
}

}  // namespace

Device Ranks::local_device(std::string_view name) const {
  return together([&] {
    const bool wants_gpu = name == "auto" || name == "cuda";
    const int place = sharers_of(*this, wants_gpu ? "a GPU" : "").place;
    const int gpus = wants_gpu ? count_gpus() : 0;
    if (gpus > 0) return Device(fmt::format("cuda:{}", place % gpus));
    return Device(name == "auto" ? "cpu" : name);
  });
}

int Ranks::local_threads() const {
  return together([&] {
    // Room for 16,384 cores.
    std::array<cpu_set_t, 16> cores{};
    sched_getaffinity(0, sizeof cores, cores.data());
    const Sharers sharers = sharers_of(*this, {reinterpret_cast<char*>(&cores), sizeof cores});
    return std::max(1, CPU_COUNT_S(sizeof cores, cores.data()) / sharers.count);
  });
}

}  // namespace ferry::distributed
