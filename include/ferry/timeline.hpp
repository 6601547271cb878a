#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <string_view>

namespace ferry {

/// The steps of a run. `start` opens the device; `exchange` is traffic between devices.
enum class Phase : std::uint8_t {
  read,
  start,
  plan,
  upload,
  kernel,
  exchange,
  download,
  verify,
  write
};

inline constexpr std::array kPhases{Phase::read,     Phase::start,  Phase::plan,
                                    Phase::upload,   Phase::kernel, Phase::exchange,
                                    Phase::download, Phase::verify, Phase::write};

std::string_view name_of(Phase phase);

/// Seconds spent in each phase. One thread uses a timeline at a time.
class Timeline {
 public:
  using Clock = std::chrono::steady_clock;

  void add(Phase phase, double seconds) { seconds_[static_cast<int>(phase)] += seconds; }
  [[nodiscard]] double seconds(Phase phase) const { return seconds_[static_cast<int>(phase)]; }
  /// The sum over all phases.
  [[nodiscard]] double total() const;

  /// Calls `work` and adds its wall time to `phase`, less what it added to the timeline itself.
  template <class Work>
  decltype(auto) measure(Phase phase, Work&& work) {
    const Stopwatch stopwatch(*this, phase);
    return work();
  }

 private:
  class Stopwatch {
   public:
    Stopwatch(Timeline& timeline, Phase phase);
    Stopwatch(const Stopwatch&) = delete;
    Stopwatch& operator=(const Stopwatch&) = delete;
    ~Stopwatch();

   private:
    Timeline& timeline_;
    Phase phase_;
    double total_before_;
    Clock::time_point start_;
  };

  std::array<double, kPhases.size()> seconds_{};
};

}  // namespace ferry
