#pragma once

#include "backends/cpu/gemm/product.hpp"

namespace ferry::cpu {

/// Rows that are multiplied together, at most.
inline constexpr int kDotRows = 4;
/// Columns that are multiplied together, or a multiple of them on every instruction set.
inline constexpr std::int64_t kDotColumns = 6;

/// With vectors along `k`, where both `a` and `b` are adjacent. It reads `b` once, in the order of
/// memory. `c` has any strides.
void multiply_by_dots(const Product<float>& product);
void multiply_by_dots(const Product<double>& product);

}  // namespace ferry::cpu
