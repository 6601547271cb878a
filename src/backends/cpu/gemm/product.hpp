#pragma once

#include "backends/cpu/gemm/block.hpp"
#include "backends/cpu/scratch.hpp"

namespace ferry::cpu {

/// A product, or a stack of `count` of them.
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
  std::int64_t count = 1;

  [[nodiscard]] Product transposed() const {
    return {n, m, k, b.transposed(), a.transposed(), c.transposed(), alpha, beta, count};
  }

  [[nodiscard]] Product of_stack(std::int64_t first, std::int64_t length = 1) const {
    return {m,     n,    k,     a.from(0, 0, first), b.from(0, 0, first), c.from(0, 0, first),
            alpha, beta, length};
  }

  /// What gives these rows and columns of `c`.
  [[nodiscard]] Product part(std::int64_t top, std::int64_t bottom, std::int64_t left,
                             std::int64_t right) const {
    return {bottom - top,      right - left, k,    a.from(top, 0), b.from(0, left),
            c.from(top, left), alpha,        beta, count};
  }

  /// The old value is not read when `beta` is zero.
  void store(std::int64_t row, std::int64_t col, T sum, std::int64_t matrix = 0) const {
    T& out = *c.from(row, col, matrix).data;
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

/// The same product with a copy of `a`, in `storage`, that has adjacent columns.
template <class T>
Product<T> with_padded_a(Product<T> product, Temporary<T>& storage);

/// Any shape: `b` is taken block by block, and every row of `a` passes over each block.
template <class T>
void multiply_blocked(const Product<T>& product, bool in_parallel = true);

/// Ranges of `k` up to this long are summed apart: they give threads work, and keep long sums
/// accurate.
inline constexpr std::int64_t kRangeDepth = 2 * kBlockDepth;

enum class Kernel : std::uint8_t { tiles, dots, folded, shallow, interleaved, row_sums };

/// A kernel, and the time that it takes for one product, in multiply-adds of whole vectors.
struct Way {
  Kernel kernel = Kernel::tiles;
  double steps = 0;
};

/// The grain that shares out `count` like items, which take so many steps in all. A short job has
/// one piece for each thread, so that a repeated one finds its data in that thread's cache.
inline std::int64_t even_grain(std::int64_t count, double steps) {
  const auto wanted = static_cast<std::int64_t>(std::min(16 * steps / kTaskWork + 0.7, 1e15));
  if (wanted <= 1) return count;
  const std::int64_t workers = threads();
  return divide_up(
      count, wanted <= 16 * workers ? std::min(wanted, workers) : round_up(wanted / 8, workers));
}

/// For a thin product, or tiles and a small `c`. `b` is as the kernel needs it, and `c` has any
/// strides. Only a single product is shared among threads by its steps.
template <class T>
void multiply_skinny(Product<T> product, Way way);

}  // namespace ferry::cpu
