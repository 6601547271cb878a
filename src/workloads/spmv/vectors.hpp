#pragma once

#include "runtime/calls.hpp"

namespace ferry {

/// A call's vectors and factors, in their type.
template <class T>
struct Vectors {
  const T* x;
  T* y;
  T alpha;
  T beta;
  std::int64_t x_stride;
  std::int64_t y_stride;

  /// From this right-hand side on.
  explicit Vectors(const backend::SpmvCall& call, std::int64_t side = 0)
      : x(static_cast<const T*>(call.x) + side * call.x_stride),
        y(static_cast<T*>(call.y) + side * call.y_stride),
        alpha(static_cast<T>(call.alpha)),
        beta(static_cast<T>(call.beta)),
        x_stride(call.x_stride),
        y_stride(call.y_stride) {}

  constexpr void store(std::int64_t row, T sum, unsigned side = 0) const {
    T& out = y[side * y_stride + row];
    out = beta == 0 ? alpha * sum : alpha * sum + beta * out;
  }
};

}  // namespace ferry
