#pragma once

#include <mutex>

#include "ferry/device.hpp"
#include "ferry/timeline.hpp"

namespace ferry {

/// Gathers the times of steps that run side by side. They would add up to more than has passed, so
/// each phase gets its share of this object's lifetime. A kernel on a device apart from the host
/// keeps its own time, and the other phases share what is left.
class Overlap {
 public:
  Overlap(const Device& device, Timeline& whole) : device_(device), whole_(whole) {}
  Overlap(const Overlap&) = delete;
  Overlap& operator=(const Overlap&) = delete;
  ~Overlap();

  /// Threads may call it at once.
  void add(const Timeline& step);

 private:
  [[nodiscard]] bool stands(Phase phase) const;

  Device device_;
  std::mutex mutex_;
  Timeline& whole_;
  Timeline busy_;
  Timeline::Clock::time_point start_ = Timeline::Clock::now();
};

}  // namespace ferry
