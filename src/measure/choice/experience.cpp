#include "measure/choice/experience.hpp"

#include <algorithm>
#include <limits>

namespace ferry {
namespace {

/// A side is tried unless its estimate is so many times what the other takes.
constexpr double kDoubt = 2;
/// The first call warms up, and one of the others may be disturbed.
constexpr std::int64_t kLeastTrialCalls = 3;
/// Threads that have fallen asleep may take so long to be all at work again.
constexpr double kWakingSeconds = 4e-3;
/// Each trial that changes nothing puts off the next, until they take 0.4% of the time.
constexpr double kLeastPatience = 4;
constexpr double kMostPatience = 256;
constexpr std::int64_t kPauseCalls = 32;
constexpr std::size_t kKeptCalls = 9;

Side other(Side side) { return side == kCpu ? kGpu : kCpu; }

}  // namespace

Experience::Advice Experience::advise(const Times& estimates) const {
  const Times seconds{factors_[kCpu] * estimates[kCpu], factors_[kGpu] * estimates[kGpu]};
  const Side quicker = seconds[kGpu] < seconds[kCpu] ? kGpu : kCpu;
  const Side side = trial_left_ > 0 ? on_trial_ : quicker;
  return {side, seconds, is_timed_, side != quicker};
}

void Experience::add_call(Side side, double seconds, const Times& estimates) {
  // The first call after a move loads kernels, makes plans and fills caches.
  if (last_side_ == side) note(side, seconds / estimates[side]);
  last_side_ = side;
  if (trial_left_ == 0) {
    if (--wait_left_ <= 0) begin_trial(side, estimates);
  } else if (side == on_trial_ && --trial_left_ == 0) {
    end_trial(estimates);
  }
}

void Experience::add_gpu_failure() {
  latest_[kGpu].clear();
  factors_[kGpu] = std::numeric_limits<double>::infinity();
  trial_left_ = 0;
  patience_ = std::min(kMostPatience, kLeastPatience * patience_);
  wait_left_ = kPauseCalls * static_cast<std::int64_t>(patience_);
}

void Experience::note(Side side, double factor) {
  std::vector<double>& latest = latest_[side];
  if (latest.size() == kKeptCalls) latest.erase(latest.begin());
  latest.push_back(factor);
}

/// Takes the lower median, since a disturbance only ever adds time.
void Experience::settle(Side side) {
  std::vector<double> sorted = latest_[side];
  if (sorted.empty()) return;
  std::ranges::sort(sorted);
  factors_[side] = sorted[(sorted.size() - 1) / 2];
  is_timed_[side] = true;
}

void Experience::begin_trial(Side leader, const Times& estimates) {
  settle(leader);
  const double seconds = factors_[leader] * estimates[leader];
  on_trial_ = other(leader);
  // A time that was worse than the estimate may have been bad luck.
  if (std::min(1.0, factors_[on_trial_]) * estimates[on_trial_] > kDoubt * seconds) {
    wait_left_ = kPauseCalls;
    return;
  }
  // The first is short, so that a program of a dozen calls gains too.
  const auto waking = trial_calls_ == 0 ? 0 : static_cast<std::int64_t>(kWakingSeconds / seconds);
  trial_left_ = trial_calls_ = std::max(kLeastTrialCalls, waking);
  latest_[on_trial_].clear();
}

void Experience::end_trial(const Times& estimates) {
  settle(on_trial_);
  const Advice advice = advise(estimates);
  patience_ = advice.side == on_trial_ ? kLeastPatience
                                       : std::min(kMostPatience, kLeastPatience * patience_);
  // A side that is far slower is tried that much less often.
  const double loss = advice.seconds[other(advice.side)] / advice.seconds[advice.side] - 1;
  wait_left_ = static_cast<std::int64_t>(static_cast<double>(trial_calls_) * patience_ *
                                         std::clamp(loss, 1.0, 100.0));
}

}  // namespace ferry
