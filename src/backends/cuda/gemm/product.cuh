#pragma once

#include "backends/cuda/activation.cuh"

namespace ferry::cuda {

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
  /// Ignored unless it is piecewise linear.
  Activation::Kind activation = Activation::none;
  T slope = 0;

  /// Writes the element whose products have this sum.
  __device__ void store(std::int64_t row, std::int64_t col, std::int64_t matrix, T sum) const {
    T result[] = {alpha * sum + (beta == 0 ? 0 : beta * *addend.from(row, col, matrix).data)};
    activate_linear(result, activation, slope);
    *c.from(row, col, matrix).data = result[0];
  }

  [[nodiscard]] Product transposed() const {
    return {batch,
            n,
            m,
            k,
            b.transposed(),
            a.transposed(),
            c.transposed(),
            alpha,
            beta,
            addend.transposed(),
            activation,
            slope};
  }
};

/// Where tile number `index` lies. Tiles go down bands of a few rows, so that the blocks running
/// at one time share rows and columns in the L2 cache.
__device__ inline int2 tile_position(unsigned index, unsigned tiles_down, unsigned tiles_across,
                                     unsigned band_rows) {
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
