#pragma once

#include <limits>

#include "backends/cpu/gemm/product.hpp"

namespace ferry::cpu {

/// Columns that are multiplied together.
inline constexpr int kFoldedColumns = 8;

/// How many terms of each of `m` rows one vector takes at once. They fill 8 or 16 bytes.
template <class T>
constexpr std::int64_t fold_of(std::int64_t m, std::int64_t lanes) {
  return std::min<std::int64_t>(16 / sizeof(T), m <= lanes / 4 ? 4 : 2);
}

/// The time that `multiply_folded` takes, in multiply-adds of whole vectors. Infinite for a product
/// that it cannot take.
template <class T>
double steps_when_folded(const Product<T>& product) {
  const auto& [m, n, k, a, b, c, alpha, beta] = product;
  const BlockKernel<T>& kernel = block_kernel<T>();
  if (!kernel.masks || m < 2 || m > kernel.lanes / 2 || a.row_stride != 1 || a.col_stride != m) {
    return std::numeric_limits<double>::infinity();
  }
  constexpr double kFinishing = 12;
  return 1.15 * std::max<std::int64_t>(n, 3) * divide_up(k, fold_of<T>(m, kernel.lanes)) +
         kFinishing * m * n;
}

/// For a few rows of `a` that lie densely by columns, which dot products would have to copy. A
/// vector holds a few terms of all of them. `b` is adjacent along `k`, and `c` has any strides.
void multiply_folded(const Product<float>& product);
void multiply_folded(const Product<double>& product);

}  // namespace ferry::cpu
