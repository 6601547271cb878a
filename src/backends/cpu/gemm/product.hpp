#pragma once

#include "backends/cpu/gemm/block.hpp"
#include "backends/cpu/scratch.hpp"

namespace ferry::cpu {

/// One product of a GEMM call.
template <class T>
struct Product {
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  Matrices<const T> a;
  Matrices<const T> b;
  Matrices<T> c;
  T alpha;
  T beta;

  [[nodiscard]] Product transposed() const {
    return {n, m, k, b.transposed(), a.transposed(), c.transposed(), alpha, beta};
  }

  [[nodiscard]] Product of_stack(std::int64_t index) const {
    return {m, n, k, a.from(0, 0, index), b.from(0, 0, index), c.from(0, 0, index), alpha, beta};
  }

  /// What gives these rows and columns of `c`.
  [[nodiscard]] Product part(std::int64_t top, std::int64_t bottom, std::int64_t left,
                             std::int64_t right) const {
    return {bottom - top,    right - left,      k,     a.from(top, 0),
            b.from(0, left), c.from(top, left), alpha, beta};
  }

  /// The old value is not read when `beta` is zero.
  void store(std::int64_t row, std::int64_t col, T sum) const {
    T& out = c(row, col);
    out = alpha * sum + (beta == 0 ? 0 : beta * out);
  }
};

/// Multiply-adds that are worth a task of their own, where a vector does 16.
inline constexpr std::int64_t kTaskWork = 1 << 19;

/// Whether lines this far apart crowd into a few sets of the caches.
template <class T>
bool crowds_cache(std::int64_t stride) {
  return stride * sizeof(T) % 1024 == 0;
}

/// A copy of `matrix` with adjacent columns, in `storage`.
template <class T>
Matrices<const T> padded_rows(Matrices<const T> matrix, std::int64_t rows, std::int64_t cols,
                              Temporary<T>& storage);

/// Any shape: `b` is taken block by block, and every row of `a` passes over each block.
template <class T>
void multiply_blocked(const Product<T>& product, bool in_parallel = true);

/// Ranges of `k` up to this long are summed apart: they give threads work, and keep long sums
/// accurate.
inline constexpr std::int64_t kRangeDepth = 2 * kBlockDepth;

enum class Kernel : std::uint8_t { tiles, dots, folded, short_columns, row_sums };

/// For few rows, or tiles and a small `c`. `b` is read once, and is as the kernel needs it. `c` has
/// any strides.
template <class T>
void multiply_skinny(Product<T> product, Kernel kernel);

}  // namespace ferry::cpu
