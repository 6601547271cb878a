#include "backends/cpu/cpu.hpp"
#include "backends/cpu/gemm/dots.hpp"
#include "backends/cpu/gemm/folded.hpp"
#include "backends/cpu/gemm/product.hpp"
#include "runtime/parallel.hpp"

namespace ferry::cpu {
namespace {

constexpr std::int64_t kMostSkinnyRows = 48;

struct Way {
  Kernel kernel;
  /// In multiply-adds of whole vectors. Zero where reading `b` in order matters more than those.
  double steps;
};

template <class T>
Way quickest_way(const Product<T>& product) {
  const auto& [m, n, k, a, b, c, alpha, beta] = product;
  const double b_size = static_cast<double>(n) * k;
  const double cached_bytes = m > 8 ? 8 << 20 : 16 << 20;
  if (m <= kMostSkinnyRows && k >= 32 && n >= 64 && b.col_stride == 1 &&
      b_size * sizeof(T) > cached_bytes) {
    return {Kernel::row_sums, 0};
  }
  // What it costs to move an element by itself, and to set up a copy.
  constexpr double kMove = 2;
  constexpr double kBuffer = 150;
  const BlockKernel<T>& kernel = block_kernel<T>();
  // With fewer than eight sums under way, each step of a tile waits for the one before.
  const double vectors =
      n <= kernel.lanes ? round_up(m, 8) : std::max<double>(m * divide_up(n, kernel.lanes), 8);
  const double tiles = vectors * (k + 2) +
                       kMove * k * (b.col_stride == 1 ? kernel.ragged_cols(n) : n) +
                       (c.col_stride == 1 ? 0 : kMove * m * n + kBuffer);
  if (b.row_stride != 1 || m > 16) return {Kernel::tiles, tiles};
  const double dots = steps_of_dots<T>(m, n, k) + (a.col_stride == 1 ? 0 : kMove * m * k + kBuffer);
  const double folded = steps_when_folded(product);
  if (folded < std::min(dots, tiles)) return {Kernel::folded, folded};
  return dots < tiles ? Way{Kernel::dots, dots} : Way{Kernel::tiles, tiles};
}

/// Whether threads share the work best by ranges of `k`, and so read no input twice.
template <class T>
bool is_deep(const Product<T>& product) {
  const std::int64_t side = std::max(product.m, product.n);
  return side <= 256 && product.k > std::max(kRangeDepth, 16 * side);
}

template <class T>
void multiply(const Product<T>& product) {
  const bool is_tiny = std::max({product.m, product.n, product.k}) <= 24;
  Kernel kernel = Kernel::tiles;
  // A tiny product is done in the time that choosing would take.
  if (!is_tiny && std::min(product.m, product.n) <= kMostSkinnyRows) {
    const Way as_given = quickest_way(product);
    kernel = as_given.kernel;
    if (product.n <= kMostSkinnyRows) {
      const Product<T> turned = product.transposed();
      const Way way = quickest_way(turned);
      if (way.steps < as_given.steps) return multiply_skinny(turned, way.kernel);
    }
  }
  if (kernel == Kernel::tiles && !is_deep(product)) return multiply_blocked(product);
  multiply_skinny(product, kernel);
}

}  // namespace

void gemm(const backend::GemmCall& call) {
  with_float_type(call.dtype, [&]<class T>() {
    const auto multiply_matrices = [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t i = first; i < last; ++i) {
        multiply<T>({call.m, call.n, call.k, call.a.as<const T>().from(0, 0, i),
                     call.b.as<const T>().from(0, 0, i), call.c.as<T>().from(0, 0, i),
                     static_cast<T>(call.alpha), static_cast<T>(call.beta)});
      }
    };
    if (call.batch == 1) return multiply_matrices(0, 1);
    parallel_pieces(call.batch, grain_for(kTaskWork, (call.m * call.n + 256) * (call.k + 16)),
                    multiply_matrices);
  });
}

}  // namespace ferry::cpu
