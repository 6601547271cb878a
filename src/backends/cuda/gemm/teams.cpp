#include "backends/cuda/gemm/teams.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "backends/cuda/workspace.hpp"
#include "runtime/arithmetic.hpp"

namespace ferry::cuda {
namespace {

constexpr int kLanes = 32;

struct Shape {
  int across;
  int sharers;
  std::int64_t teams;
  /// Of k.
  std::int64_t parts = 1;
};

/// Fitted to the times of drawn shapes on an H200. Waiting and reading overlap in part.
double estimate_us(const RowJob& job, const Shape& shape, int multiprocessors) {
  const int team = shape.across * shape.sharers;
  const int threads = std::max(team, Teams::kLeastThreads);
  const std::int64_t blocks = divide_up(shape.teams * team, threads) * shape.parts;
  const std::int64_t each = divide_up(blocks, multiprocessors);
  const std::int64_t turns = divide_up(each * threads, Teams::kResidentThreads);
  const std::int64_t rounds =
      divide_up(job.k, shape.parts * shape.sharers * job.step_depth * job.round_steps);
  const int sums_from_other_warps = std::max(0, team / std::max(kLanes, shape.across) - 1);
  const double turn_us = 0.5 * rounds + (job.along_depth ? 0.035 : 0.012) * sums_from_other_warps;
  const double starting_us = (job.along_depth ? 0.55 : 2.2) * each * threads / 1024;

  // A short run of memory comes with bytes that its team does not want.
  const std::int64_t run =
      job.along_depth ? shape.sharers * job.step_depth : shape.across * job.own_cols;
  const double wasted_bytes = job.along_depth ? 2.2 : run < job.n ? 32 : 0;
  const double bytes =
      static_cast<double>(job.rows * job.n) * job.k * (job.element_bytes + wasted_bytes / run);
  const double unevenness = static_cast<double>(each * multiprocessors) / blocks - 1;
  const double reading_us = 0.21e-6 * bytes * (1 + 0.2 * unevenness);

  const double waiting_us = turns * turn_us + starting_us;
  const double joining_us = shape.parts > 1 ? 1.65 + 0.18 * shape.parts / shape.sharers : 0;
  return joining_us + std::sqrt(waiting_us * waiting_us + reading_us * reading_us);
}

}  // namespace

std::optional<Teams> quickest_teams(const RowJob& job, int multiprocessors) {
  const std::int64_t steps = divide_up(job.k, job.step_depth);
  const auto widest = std::bit_ceil<std::uint64_t>(divide_up(job.n, job.own_cols));
  std::optional<Teams> quickest;
  double least_us = INFINITY;
  const auto consider = [&](const Shape& shape) {
    const std::int64_t depth =
        round_up(divide_up(job.k, shape.parts), std::int64_t{shape.sharers} * job.step_depth);
    if (depth > 1 << 30 || shape.teams > INT32_MAX) return;
    const double us = estimate_us(job, shape, multiprocessors);
    if (us >= least_us) return;
    least_us = us;
    quickest = {std::countr_zero<unsigned>(shape.across), std::countr_zero<unsigned>(shape.sharers),
                static_cast<unsigned>(shape.teams / job.rows), static_cast<unsigned>(shape.teams),
                static_cast<int>(depth)};
  };
  const auto consider_with_cuts = [&](int wanted_across, int sharers) {
    const int across = static_cast<int>(std::min<std::uint64_t>(wanted_across, widest));
    if (across * sharers > Teams::kMostThreads) return;
    const std::int64_t cols = std::int64_t{across} * job.own_cols;
    const std::int64_t teams = job.rows * divide_up(job.n, cols);
    consider({across, sharers, teams});
    if (across * sharers != Teams::kLeastThreads) return;
    for (const int each : {2, 4, 8}) {
      const std::int64_t parts = std::min(each * multiprocessors / teams, steps / sharers / 4);
      if (parts > 1 && teams * parts * cols * job.element_bytes <= Workspace::kScratchBytes) {
        consider({across, sharers, teams, parts});
      }
    }
  };
  for (int sharers = 1; sharers <= Teams::kMostThreads && sharers < 2 * steps; sharers *= 2) {
    if (!job.along_depth) {
      for (const int across : {8, 32, 128}) consider_with_cuts(across, sharers);
    } else if (sharers >= kLanes || steps <= (sharers < 8 ? 8 : 32) * std::int64_t{sharers}) {
      // Fewer lanes to so long a column would each read a cache line of their own.
      consider_with_cuts(std::max(1, kLanes / sharers), sharers);
    }
  }
  return quickest;
}

}  // namespace ferry::cuda
