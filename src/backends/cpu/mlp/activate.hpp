#pragma once

#include "ferry/mlp.hpp"
#include "runtime/calls.hpp"

namespace ferry::cpu {

/// Applies leaky ReLU, sigmoid or tanh to a block, and leaves it alone for other activations.
void activate_block(const Activation& activation, backend::Matrices<float> values,
                    std::int64_t rows, std::int64_t cols);
void activate_block(const Activation& activation, backend::Matrices<double> values,
                    std::int64_t rows, std::int64_t cols);

}  // namespace ferry::cpu
