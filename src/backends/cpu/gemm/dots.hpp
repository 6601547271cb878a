#pragma once

#include <limits>

#include "backends/cpu/gemm/product.hpp"

namespace ferry::cpu {

/// Columns that are multiplied together, or a multiple of them on every instruction set.
inline constexpr std::int64_t kDotColumns = 6;
/// Up to so many in all are not padded to that.
inline constexpr int kFewDotColumns = 2;

/// The time that `multiply_by_dots` takes, in multiply-adds of whole vectors. Infinite for a
/// product that it cannot take.
template <class T>
double steps_of_dots(std::int64_t m, std::int64_t n, std::int64_t k) {
  constexpr double kSumOfLanes = 4;
  const BlockKernel<T>& kernel = block_kernel<T>();
  if (k < (kernel.masks ? 1 : kernel.lanes)) return std::numeric_limits<double>::infinity();
  const std::int64_t columns = n > kFewDotColumns ? round_up(n, kDotColumns) : n + 1;
  return m * (1.25 * columns * divide_up(k, kernel.lanes) + kSumOfLanes * n);
}

/// With vectors along `k`, where both `a` and `b` are adjacent. It reads `b` once, in the order of
/// memory. `c` has any strides.
void multiply_by_dots(const Product<float>& product);
void multiply_by_dots(const Product<double>& product);

}  // namespace ferry::cpu
