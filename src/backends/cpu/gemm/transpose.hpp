#pragma once

#include <cstdint>

#include "runtime/calls.hpp"

namespace ferry::cpu {

/// A block with a shorter side is copied as quickly element by element.
inline constexpr std::int64_t kLeastTransposed = 7;

/// Copies a block whose rows are one element apart into one whose columns are.
void transpose_block(backend::Matrices<const float> from, backend::Matrices<float> to,
                     std::int64_t rows, std::int64_t cols);
void transpose_block(backend::Matrices<const double> from, backend::Matrices<double> to,
                     std::int64_t rows, std::int64_t cols);

}  // namespace ferry::cpu
