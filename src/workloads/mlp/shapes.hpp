#pragma once

#include "ferry/mlp.hpp"

namespace ferry {

/// The type and shape of a network's output; `dtype` is the model's. Throws InputError on a misfit.
Spec mlp_result(const Model& model, DType dtype, const Spec& x);

/// Multiplications in one sample's pass.
std::int64_t count_weights(const std::vector<Layer>& layers);

}  // namespace ferry
