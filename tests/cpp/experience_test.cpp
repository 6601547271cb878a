// How `auto` learns, on calls whose times are made up.

#include "measure/choice/experience.hpp"

#include <gtest/gtest.h>

#include <functional>

namespace ferry::test {
namespace {

/// A call's time, given its side and how many calls in a row have gone there before it.
using Host = std::function<double(Side side, int earlier)>;

Host steady(double cpu, double gpu) {
  return [=](Side side, int) { return side == kCpu ? cpu : gpu; };
}

struct Program {
  Times estimates;
  Experience experience = {};
  Side last = kCpu;
  int in_a_row = 0;

  /// Returns the mean time.
  double call(int count, const Host& host) {
    double total = 0;
    for (int i = 0; i < count; ++i) {
      const Side side = experience.advise(estimates).side;
      if (side != std::exchange(last, side)) in_a_row = 0;
      const double seconds = host(side, in_a_row++);
      experience.add_call(side, seconds, estimates);
      total += seconds;
    }
    return total / count;
  }
};

TEST(Experience, CorrectsEitherEstimateWithinSevenCalls) {
  for (const Times estimates : {Times{1e-3, 2e-3}, {2e-3, 1e-3}, {1e-4, 1e-3}, {1e-3, 1e-4}}) {
    for (const Host& host : {steady(1.1e-3, 1.7e-3), steady(1.7e-3, 1.1e-3)}) {
      Program program{estimates};
      program.call(7, host);
      EXPECT_DOUBLE_EQ(program.call(8, host), 1.1e-3) << estimates[kCpu] << ' ' << estimates[kGpu];
      EXPECT_LT(program.call(10'000, host), 1.01 * 1.1e-3);
    }
  }
}

TEST(Experience, NeverTriesASideThatIsOutOfTheQuestion) {
  EXPECT_DOUBLE_EQ((Program{{1, 3}}.call(1000, steady(1, 1e9))), 1);
}

TEST(Experience, SpendsLittleOnASideThatIsFarSlowerThanItsEstimate) {
  Program program{{1e-3, 1e-3}};
  program.call(7, steady(1e-3, 50e-3));
  EXPECT_LT(program.call(100'000, steady(1e-3, 50e-3)), 1.02e-3);
}

TEST(Experience, WaitsForThreadsToWake) {
  const Host host = [](Side side, int earlier) {
    return side == kGpu ? 100e-6 : earlier < 6 ? 150e-6 : 60e-6;
  };
  Program program{{80e-6, 100e-6}};
  program.call(60, host);
  EXPECT_LT(program.call(10'000, host), 1.03 * 60e-6);
}

TEST(Experience, FollowsAHostThatChanges) {
  Program program{{1e-3, 1.5e-3}};
  program.call(10'000, steady(1e-3, 1.5e-3));
  program.call(1000, steady(3e-3, 1.5e-3));
  EXPECT_LT(program.call(5000, steady(3e-3, 1.5e-3)), 1.02 * 1.5e-3);
}

TEST(Experience, ComesBackToAGpuThatFailed) {
  Program program{{2e-3, 1e-3}};
  program.experience.add_gpu_failure();
  EXPECT_NEAR(program.call(100, steady(2e-3, 1e-3)), 2e-3, 1e-9);
  EXPECT_LT(program.call(5000, steady(2e-3, 1e-3)), 1.02e-3);
}

}  // namespace
}  // namespace ferry::test
