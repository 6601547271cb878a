#include "workloads/spmv/popular.hpp"

#include <algorithm>
#include <numeric>

#include "runtime/parallel.hpp"
#include "workloads/random.hpp"

namespace ferry {

PopularColumns find_popular_columns(const Csr& matrix, std::int64_t most) {
  // A short x stays in the cache anyway, and a small product cannot repay the copy.
  if (matrix.cols() < 8 * most || matrix.entries() < std::max(128 * most, matrix.cols())) return {};
  const auto columns = matrix.columns();
  const std::int64_t samples = 16 * most;
  std::vector<std::int32_t> sampled(samples);
  Random random(0);
  for (std::int32_t& column : sampled) column = columns[random.below(matrix.entries())];
  std::ranges::sort(sampled);
  std::vector<std::pair<std::int64_t, std::int32_t>> by_uses;
  for (auto run = sampled.begin(); run != sampled.end();) {
    const auto end = std::find_if(run, sampled.end(), [&](auto column) { return column != *run; });
    by_uses.emplace_back(end - run, *run);
    run = end;
  }
  std::ranges::sort(by_uses, std::greater{});

  // Sightings up to what chance would give count for nothing.
  const std::int64_t chance = 1 + 3 * samples / matrix.cols();
  std::int64_t saved = 0;
  PopularColumns popular;
  for (const auto& [uses, column] : by_uses) {
    if (uses <= chance || std::ssize(popular.columns) == most) break;
    saved += uses - chance;
    popular.columns.push_back(column);
  }
  if (saved < samples / 8) return {};

  std::vector<std::int32_t> numbers(matrix.cols());
  std::iota(numbers.begin(), numbers.end(), 0);
  for (std::int32_t i = 0; const std::int32_t column : popular.columns) numbers[column] = ~i++;
  popular.renumbered = Array({DType::i32, {matrix.entries()}});
  auto* renumbered = popular.renumbered.as<std::int32_t>();
  parallel_pieces(matrix.entries(), 1 << 16, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t i = first; i < last; ++i) renumbered[i] = numbers[columns[i]];
  });
  return popular;
}

}  // namespace ferry
