#pragma once

#include <cstdint>

#include "runtime/calls.hpp"

namespace ferry::cpu {

/// Whether `transpose_block` beats copying element by element, into rows that lie so far apart.
constexpr bool repays_transposing(std::int64_t rows, std::int64_t cols, std::int64_t stride) {
  return std::min(rows, cols) >= 5 || (cols > 1 && cols == stride && rows >= 32);
}

/// Copies a block whose rows are one element apart into one whose columns are.
void transpose_block(backend::Matrices<const float> from, backend::Matrices<float> to,
                     std::int64_t rows, std::int64_t cols);
void transpose_block(backend::Matrices<const double> from, backend::Matrices<double> to,
                     std::int64_t rows, std::int64_t cols);

}  // namespace ferry::cpu
