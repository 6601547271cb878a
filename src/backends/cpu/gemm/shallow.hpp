#pragma once

#include <bit>

#include "backends/cpu/gemm/product.hpp"

namespace ferry::cpu {

inline constexpr int kMostShallowTerms = 16;

/// The lanes that a column of `b` takes while it is transposed.
constexpr int slots_of_column(std::int64_t terms, std::int64_t lanes) {
  return static_cast<int>(std::bit_ceil<std::uint64_t>(std::min(terms, lanes)));
}

template <class T>
bool is_shallow(const Product<T>& product, std::int64_t lanes) {
  const Matrices<const T>& b = product.b;
  if (product.k < 1 || product.k > kMostShallowTerms) return false;
  const int slots = slots_of_column(product.k, lanes);
  return b.col_stride == 1 ||
         (b.row_stride == 1 && b.col_stride > 0 && (slots == lanes || b.col_stride <= slots));
}

/// For sums of a few terms: a strip of `b`, one vector wide, stays in registers while the rows of
/// `a` pass. `b` may lie by columns, `a` has any strides, and `c` has adjacent columns.
void multiply_shallow(const Product<float>& product);
void multiply_shallow(const Product<double>& product);

}  // namespace ferry::cpu
