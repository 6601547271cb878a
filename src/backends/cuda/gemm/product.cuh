#pragma once

#include "backends/cuda/kernel.cuh"
#include "workloads/mlp/activation.hpp"

namespace ferry::cuda {

/// Kept out of line, since an epilogue is unrolled over a whole tile.
template <class T>
__device__ __noinline__ T activate_smoothly(T value, Activation::Kind kind) {
  return activate(value, kind, T{0});
}

template <class T>
__device__ T activate_inline(T value, Activation::Kind kind, T slope) {
  if (kind == Activation::relu) return activate(value, Activation::relu, slope);
  if (kind == Activation::leaky_relu) return activate(value, Activation::leaky_relu, slope);
  return kind == Activation::sigmoid || kind == Activation::tanh ? activate_smoothly(value, kind) : value;
}

/// `c = activation(alpha * a * b + beta * addend)`, for GEMM and for a layer of an MLP.
template <class T>
struct Product {
  std::int64_t batch;
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  Matrices<const T> a;
  Matrices<const T> b;
  Matrices<T> c;
  T alpha;
  T beta;
  /// Not read when `beta` is zero. A bias has a row stride of zero.
  Matrices<const T> addend;
  Activation::Kind activation = Activation::none;
  T slope = 0;

  [[nodiscard]] Product transposed() const {
    return {batch, n, m, k, b.transposed(), a.transposed(), c.transposed(), alpha, beta, addend.transposed(), activation, slope};
  }

  template <class Sum>
  __device__ T result(Sum sum, const T* old) const {
    const Sum scaled = static_cast<Sum>(alpha) * sum;
    return activate_inline(static_cast<T>(beta == 0 ? scaled : scaled + static_cast<Sum>(beta) * *old), activation, slope);
  }
};

/// Where tile number `index` lies. Tiles go down bands of a few rows, so that the blocks running
/// at one time share rows and columns in the L2 cache.
__device__ inline int2 tile_position(unsigned index, unsigned tiles_down, unsigned tiles_across, unsigned band_rows) {
  const unsigned top = index / (band_rows * tiles_across) * band_rows;
  const unsigned rows = min(band_rows, tiles_down - top);
  const unsigned inside = index - top * tiles_across;
  return {static_cast<int>(top + inside % rows), static_cast<int>(inside / rows)};
}

/// Which kernels a call may use, as the variants name them.
enum class Method : std::uint8_t { automatic, general, fma, split };

/// Runs the product with the kernel that suits its shape.
template <class T>
void multiply(Stream& stream, const Product<T>& product, Method method = Method::automatic);

}  // namespace ferry::cuda
