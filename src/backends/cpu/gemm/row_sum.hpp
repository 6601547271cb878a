#pragma once

#include "backends/cpu/gemm/product.hpp"

namespace ferry::cpu {

/// `c = a * b` for a single row of `a`, as a weighted sum of the rows of `b`. In all three, columns
/// are adjacent.
void sum_rows(const Product<float>& product);
void sum_rows(const Product<double>& product);

}  // namespace ferry::cpu
