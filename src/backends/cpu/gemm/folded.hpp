#pragma once

#include "backends/cpu/gemm/product.hpp"

namespace ferry::cpu {

/// Columns that are multiplied together.
inline constexpr int kFoldedColumns = 8;

/// How many terms of each of `m` rows one vector takes at once. They fill 8 or 16 bytes.
template <class T>
constexpr std::int64_t fold_of(std::int64_t m, std::int64_t lanes) {
  return std::min<std::int64_t>(16 / sizeof(T), m <= lanes / 4 ? 4 : 2);
}

template <class T>
bool can_fold(const Product<T>& product, std::int64_t lanes) {
  return product.m >= 2 && product.m <= lanes / 2 && product.a.row_stride == 1 &&
         product.a.col_stride == product.m && product.b.row_stride == 1;
}

/// For a few rows of `a` that lie densely by columns, which dot products would have to copy. A
/// vector holds a few terms of all of them. `b` is adjacent along `k`, and `c` has any strides.
void multiply_folded(const Product<float>& product);
void multiply_folded(const Product<double>& product);

}  // namespace ferry::cpu
