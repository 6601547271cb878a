#pragma once

#include "backends/cpu/gemm/product.hpp"

namespace ferry::cpu {

/// How many columns of `b`, and of `c`, one vector holds.
template <class T>
std::int64_t interleaved_columns(const Product<T>& product, std::int64_t lanes) {
  return std::min(lanes / product.m, (lanes - product.k) / product.b.col_stride + 1);
}

template <class T>
bool can_interleave(const Product<T>& product, std::int64_t lanes) {
  const auto& [m, n, k, a, b, c, alpha, beta, count] = product;
  return k >= 1 && 2 * m <= lanes && b.row_stride == 1 && b.col_stride > 0 && 2 * k <= lanes &&
         b.col_stride + k <= lanes && c.row_stride == 1 && c.col_stride == m;
}

/// For a tall matrix of points times a small matrix, as `b` and `a`: `b` and `c` lie by columns so
/// short that one vector holds several, and those of `c` have no gaps. `a` has any strides.
void multiply_interleaved(const Product<float>& product);
void multiply_interleaved(const Product<double>& product);

}  // namespace ferry::cpu
