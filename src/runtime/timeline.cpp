#include "ferry/timeline.hpp"

#include <algorithm>
#include <numeric>

namespace ferry {

std::string_view name_of(Phase phase) {
  static constexpr std::array<std::string_view, kPhases.size()> kNames{
      "read", "start", "plan", "upload", "kernel", "exchange", "download", "verify", "write"};
  return kNames.at(static_cast<int>(phase));
}

double Timeline::total() const { return std::accumulate(seconds_.begin(), seconds_.end(), 0.0); }

Timeline::Stopwatch::Stopwatch(Timeline& timeline, Phase phase)
    : timeline_(timeline), phase_(phase), total_before_(timeline.total()), start_(Clock::now()) {}

Timeline::Stopwatch::~Stopwatch() {
  const double wall = std::chrono::duration<double>(Clock::now() - start_).count();
  timeline_.add(phase_, std::max(0.0, wall - (timeline_.total() - total_before_)));
}

}  // namespace ferry
