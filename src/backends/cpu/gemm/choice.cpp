// Estimates each kernel's time, in multiply-adds of whole vectors. The factors are fitted to the
// times of every kernel on 9,000 thin products, on one Zen 5 core with AVX-512.

#include "backends/cpu/gemm/choice.hpp"

#include <limits>

#include "backends/cpu/gemm/dots.hpp"
#include "backends/cpu/gemm/folded.hpp"
#include "backends/cpu/gemm/interleaved.hpp"
#include "backends/cpu/gemm/shallow.hpp"

namespace ferry::cpu {
namespace {

constexpr std::int64_t kMostThinSide = 48;
constexpr double kNever = std::numeric_limits<double>::infinity();
/// For an element that is moved by itself.
constexpr double kMove = 2.2;

/// A division would be much of the time that choosing takes.
double vectors_in(std::int64_t count, std::int64_t lanes) {
  return static_cast<double>((count + lanes - 1) >> std::countr_zero<std::uint64_t>(lanes));
}

template <class T>
bool leaves_cache(std::int64_t rows, std::int64_t cols) {
  return static_cast<double>(rows) * cols * sizeof(T) > 1 << 20;
}

/// For `copy_block` from a matrix that does not lie by rows, into rows `stride` apart.
double steps_of_copy(bool lies_by_columns, std::int64_t rows, std::int64_t cols,
                     std::int64_t stride, std::int64_t lanes) {
  constexpr double kSettingUp = 600;
  if (!lies_by_columns || !repays_transposing(rows, cols, stride))
    return kMove * rows * cols + kSettingUp;
  const double width = cols == stride && cols < lanes ? std::bit_ceil<unsigned>(cols)
                                                      : vectors_in(cols, lanes) * lanes;
  return 10 * vectors_in(rows, lanes) * width + kSettingUp;
}

template <class T>
double steps_of_tiles(const Product<T>& product, const BlockKernel<T>& kernel) {
  const auto& [m, n, k, a, b, c, alpha, beta, count] = product;
  const double vectors = m * vectors_in(n, kernel.lanes);
  // A tile fetches `a` as it goes, so it waits for memory less than the other kernels do.
  const double narrow_term = leaves_cache<T>(m, k) ? 1.25 : kStepsOfNarrowTerm;
  const double term = m == 1 ? 2.9 : n <= kernel.lanes ? narrow_term : 1.05;
  // With few sums under way, each step waits for the one before.
  const double summing = std::max(vectors * term, m == 1 ? 4.5 : 5.5) * k;
  const double transposing =
      b.col_stride == 1 ? 0 : steps_of_copy(b.row_stride == 1, k, n, 0, kernel.lanes);
  const bool waits_for_b = leaves_cache<T>(k, n) && (b.col_stride != 1 || m > 16);
  const double packing = transposing + (waits_for_b ? 8 * k * vectors_in(n, kernel.lanes) : 0);
  return summing + 4 * vectors + packing + 280;
}

template <class T>
double steps_when_dotted(const Product<T>& product, std::int64_t lanes) {
  const auto& [m, n, k, a, b, c, alpha, beta, count] = product;
  const double copying = a.col_stride == 1 ? 0 : steps_of_copy(a.row_stride == 1, m, k, 0, lanes);
  // Dots foresee little of `b`, and threads wait long for a large copy.
  return steps_of_dots<T>(m, n, k) * (leaves_cache<T>(n, k) ? 1.1 : 1) +
         copying * (leaves_cache<T>(8 * m, k) ? 4 : 1);
}

template <class T>
double steps_when_folded(const Product<T>& product, std::int64_t lanes) {
  if (!can_fold(product, lanes)) return kNever;
  const auto& [m, n, k, a, b, c, alpha, beta, count] = product;
  return (1.8 * n + 2.2 * divide_up(n, kFoldedColumns)) * vectors_in(k, fold_of<T>(m, lanes)) +
         17.0 * m * n + 75;
}

template <class T>
double steps_when_shallow(const Product<T>& product, std::int64_t lanes) {
  const auto& [m, n, k, a, b, c, alpha, beta, count] = product;
  // Strips that follow one another share the lines of `c`, which must stay in the cache.
  if (!is_shallow(product, lanes) || (m > 16 && n > 4 * lanes)) return kNever;
  const unsigned slots = slots_of_column(k, lanes);
  const double loading =
      b.col_stride == 1 ? 1.6 * k : 0.87 * vectors_in(k, slots) * slots * std::bit_width(slots);
  const double strip = loading + m * (1.2 * k + 3) + 13;
  return vectors_in(n, lanes) * strip * (m == 1 && n >= 4 * lanes ? 0.6 : 1);
}

template <class T>
double steps_when_interleaved(const Product<T>& product, std::int64_t lanes) {
  if (!can_interleave(product, lanes)) return kNever;
  return (1.4 * product.k + 5.7) * product.n / interleaved_columns(product, lanes) +
         13.0 * product.k * lanes;
}

template <class T>
Way quickest_way(const Product<T>& product, const BlockKernel<T>& kernel) {
  const auto& [m, n, k, a, b, c, alpha, beta, count] = product;
  const std::int64_t lanes = kernel.lanes;
  const double cached_bytes = m > 8 ? 8 << 20 : 16 << 20;
  if (m <= kMostThinSide && k >= 32 && n >= 64 && b.col_stride == 1 &&
      static_cast<double>(n) * k * sizeof(T) > cached_bytes) {
    // Reading `b` in order matters more than any steps.
    return {Kernel::row_sums, 0};
  }
  const double storing =
      c.col_stride == 1 ? 0 : steps_of_copy(c.row_stride == 1, n, m, c.col_stride, lanes) + 500;
  const double dots = b.row_stride == 1 && std::min(m, n) <= 24 && m <= kMostThinSide
                          ? steps_when_dotted(product, lanes)
                          : kNever;
  return std::ranges::min({Way{Kernel::tiles, steps_of_tiles(product, kernel) + storing},
                           {Kernel::dots, dots},
                           {Kernel::folded, steps_when_folded(product, lanes)},
                           {Kernel::shallow, steps_when_shallow(product, lanes) + storing},
                           {Kernel::interleaved, steps_when_interleaved(product, lanes)}},
                          {}, &Way::steps);
}

template <class T>
Choice quickest_choice(const Product<T>& product) {
  const BlockKernel<T>& kernel = block_kernel<T>();
  if (std::min(product.m, product.n) > kMostThinSide)
    return {{Kernel::tiles, steps_of_tiles(product, kernel)}};
  const Way as_given = quickest_way(product, kernel);
  // Threads could share a deep and tall product only by copying all its sums.
  if (product.n > kMostThinSide && product.k > kRangeDepth) return {as_given};
  const Way turned = quickest_way(product.transposed(), kernel);
  return turned.steps < as_given.steps ? Choice{turned, true} : Choice{as_given};
}

}  // namespace

template <class T>
double steps_of_dots(std::int64_t m, std::int64_t n, std::int64_t k) {
  const BlockKernel<T>& kernel = block_kernel<T>();
  if (k == 0) return kNever;
  const double down = divide_up(m, kDotRows);
  const double across = divide_up(n, kDotColumns);
  const double loads = m * across + n * down;
  return vectors_in(k, kernel.lanes) * std::max(1.2 * m * n, 3 * loads) + 8.2 * m * n +
         4 * down * across;
}

template <class T>
Choice choose(const Product<T>& product) {
  const auto& [m, n, k, a, b, c, alpha, beta, count] = product;
  Choice choice = quickest_choice(product);
  const double lines =
      (static_cast<double>(m + n) * k + static_cast<double>(m) * n) * sizeof(T) / 64;
  choice.way.steps += 2 * lines + 10;
  return choice;
}

template double steps_of_dots<float>(std::int64_t, std::int64_t, std::int64_t);
template double steps_of_dots<double>(std::int64_t, std::int64_t, std::int64_t);
template Choice choose(const Product<float>&);
template Choice choose(const Product<double>&);

}  // namespace ferry::cpu
