#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>

#include "ferry/mlp.hpp"

namespace ferry {

/// An activation on one element, for the host and for CUDA. Softmax needs a whole row, and leaves
/// the element as it is. A NaN stays a NaN. uint32_t stands for int32, as in `with_compute_type`.
template <class T>
constexpr T activate(T value, Activation::Kind kind, T slope) {
  if constexpr (std::floating_point<T>) {
    if (kind == Activation::relu) return value < 0 ? T{0} : value;
    if (kind == Activation::leaky_relu) return value < 0 ? slope * value : value;
    if (kind == Activation::sigmoid) return 1 / (1 + std::exp(-value));
    return kind == Activation::tanh ? std::tanh(value) : value;
  } else {
    return kind == Activation::relu && static_cast<std::int32_t>(value) < 0 ? T{0} : value;
  }
}

/// The slope in the type that `activate` takes; integer networks have none.
template <class T>
constexpr T slope_of(const Activation& activation) {
  if constexpr (std::floating_point<T>) return static_cast<T>(activation.slope);
  return 0;
}

/// Softmax on one row on the host, in place.
template <class T>
void softmax(T* row, std::int64_t count) {
  const T largest = *std::max_element(row, row + count);
  double sum = 0;
  for (std::int64_t i = 0; i < count; ++i) sum += row[i] = std::exp(row[i] - largest);
  for (std::int64_t i = 0; i < count; ++i) row[i] = static_cast<T>(row[i] / sum);
}

}  // namespace ferry
