#pragma once

#include "backends/cuda/kernel.cuh"
#include "workloads/mlp/activation.hpp"

namespace ferry::cuda {

/// Whether kernels apply this activation to their sums. The others would bloat an epilogue that is
/// unrolled over a tile, and get a pass of their own.
constexpr bool is_piecewise_linear(Activation::Kind kind) {
  return kind == Activation::none || kind == Activation::relu || kind == Activation::leaky_relu;
}

/// The larger of the two, and NaN for a NaN, in one instruction.
__device__ inline float at_least(float value, float floor) {
  float larger;
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(larger) : "f"(value), "f"(floor));
  return larger;
}

template <class T, int kCount>
__device__ void activate_linear(T (&values)[kCount], Activation::Kind kind, T slope) {
  if (kind == Activation::relu) {
#pragma unroll
    for (T& value : values) {
      if constexpr (std::same_as<T, float>) {
        value = at_least(value, 0);
      } else {
        value = activate(value, Activation::relu, slope);
      }
    }
  } else if (kind == Activation::leaky_relu) {
#pragma unroll
    for (T& value : values) value = activate(value, Activation::leaky_relu, slope);
  }
}

}  // namespace ferry::cuda
