#pragma once

#include <bit>
#include <limits>

#include "backends/cpu/gemm/product.hpp"

namespace ferry::cpu {

inline constexpr std::int64_t kMostShortRows = 4;

/// The lanes that a column of `b` takes, with the gap to the next.
template <class T>
unsigned slots_of_column(const Product<T>& product, std::int64_t lanes) {
  return std::bit_ceil<unsigned>(std::clamp(product.b.col_stride, product.k, lanes));
}

/// How many columns of `b`, and of `c`, one vector holds.
template <class T>
std::int64_t interleaved_columns(const Product<T>& product, std::int64_t lanes) {
  return std::min(lanes / product.m, (lanes - product.k) / product.b.col_stride + 1);
}

/// The time that `multiply_short_columns` takes, in multiply-adds of whole vectors. Infinite for a
/// product that it cannot take.
template <class T>
double steps_of_short_columns(const Product<T>& product) {
  const auto& [m, n, k, a, b, c, alpha, beta] = product;
  const std::int64_t lanes = block_kernel<T>().lanes;
  constexpr double kNever = std::numeric_limits<double>::infinity();
  if (k < 2 || k > lanes || b.col_stride <= 0) return kNever;
  if (c.col_stride == 1) {
    constexpr double kSettingUp = 60;
    if (m > kMostShortRows) return kNever;
    return (1 + 2.0 * m) * slots_of_column(product, lanes) * divide_up(n, lanes) + kSettingUp * m;
  }
  const std::int64_t each = interleaved_columns(product, lanes);
  if (c.row_stride != 1 || c.col_stride != m || each < 2 || 2 * k > lanes) return kNever;
  return (1.5 * k + 3) * divide_up(n, each) + 4 * k * lanes;
}

/// For a few rows, where `b` is adjacent along `k` and one vector holds one of its columns or
/// several, as in a tall matrix of points times a vector or a small matrix. `a` has any
/// strides, and `c` has adjacent columns or is dense by columns.
void multiply_short_columns(const Product<float>& product);
void multiply_short_columns(const Product<double>& product);

}  // namespace ferry::cpu
