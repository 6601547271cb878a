#pragma once

#include <array>
#include <cstdint>
#include <vector>

// Estimates miss by a factor of two, and differently on every host. So where they leave doubt,
// `auto` goes by the times of the calls that it has made, and now and then tries the other side.
namespace ferry {

enum Side : std::uint8_t { kCpu, kGpu };
/// A call's seconds on each side.
using Times = std::array<double, 2>;

/// What calls of about one size have taken, against their estimates.
class Experience {
 public:
  struct Advice {
    Side side = kCpu;
    /// The estimates, corrected.
    Times seconds{};
    std::array<bool, 2> is_timed{};
    /// Whether `side` is the slower, and is being timed in case that is wrong.
    bool is_trial = false;
  };

  [[nodiscard]] Advice advise(const Times& estimates) const;
  void add_call(Side side, double seconds, const Times& estimates);
  /// Keeps calls off the GPU until a later trial.
  void add_gpu_failure();

 private:
  void note(Side side, double factor);
  void settle(Side side);
  void begin_trial(Side leader, const Times& estimates);
  void end_trial(const Times& estimates);

  /// Real over estimated time: of each side's latest calls, and as choices go by it.
  std::array<std::vector<double>, 2> latest_;
  Times factors_{1, 1};
  std::array<bool, 2> is_timed_{};
  /// The side of the last call, or -1.
  int last_side_ = -1;
  Side on_trial_ = kCpu;
  /// The calls of the last trial, those that are left of it, and those until the next.
  std::int64_t trial_calls_ = 0;
  std::int64_t trial_left_ = 0;
  std::int64_t wait_left_ = 4;
  /// How many times as long as a trial the wait after it is.
  double patience_ = 1;
};

}  // namespace ferry
