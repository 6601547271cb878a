#include "backends/cpu/cpu.hpp"
#include "backends/cpu/gemm/dots.hpp"
#include "backends/cpu/gemm/folded.hpp"
#include "backends/cpu/gemm/product.hpp"
#include "backends/cpu/gemm/short_columns.hpp"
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
  return std::ranges::min({Way{Kernel::tiles, tiles},
                           {Kernel::dots, dots},
                           {Kernel::folded, steps_when_folded(product)},
                           {Kernel::short_columns, steps_of_short_columns(product)}},
                          {}, &Way::steps);
}

/// Whether threads share the work best by ranges of `k`, and so read no input twice.
template <class T>
bool is_deep(const Product<T>& product) {
  const std::int64_t side = std::max(product.m, product.n);
  return side <= 256 && product.k > std::max(kRangeDepth, 16 * side);
}

/// What suits every product of a stack.
struct Choice {
  Kernel kernel = Kernel::tiles;
  bool is_turned = false;
};

template <class T>
Choice choose(const Product<T>& product, std::int64_t count) {
  // A tiny product is done in the time that choosing would take.
  const bool is_tiny = count == 1 && std::max({product.m, product.n, product.k}) <= 24;
  if (is_tiny || std::min(product.m, product.n) > kMostSkinnyRows) return {};
  const Way as_given = quickest_way(product);
  if (product.n > kMostSkinnyRows) return {as_given.kernel};
  const Way turned = quickest_way(product.transposed());
  return turned.steps < as_given.steps ? Choice{turned.kernel, true} : Choice{as_given.kernel};
}

/// For a product of a few terms in all, which is done before a kernel would have started.
template <class T>
void multiply_plainly(const Product<T>& product) {
  for (std::int64_t row = 0; row < product.m; ++row) {
    for (std::int64_t col = 0; col < product.n; ++col) {
      T sum = 0;
      for (std::int64_t k = 0; k < product.k; ++k) sum += product.a(row, k) * product.b(k, col);
      product.store(row, col, sum);
    }
  }
}

template <class T>
void multiply_stack(Product<T> product, std::int64_t count) {
  const Choice choice = choose(product, count);
  if (choice.is_turned) product = product.transposed();
  const auto& [m, n, k, a, b, c, alpha, beta] = product;
  const bool is_plain = m * n <= 16 && m * n * (k + 2) <= 36;
  const bool is_blocked = choice.kernel == Kernel::tiles && c.col_stride == 1 && !is_deep(product);
  const auto multiply_some = [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t i = first; i < last; ++i) {
      const Product<T> one = product.of_stack(i);
      if (is_plain) {
        multiply_plainly(one);
      } else if (is_blocked) {
        multiply_blocked(one);
      } else {
        multiply_skinny(one, choice.kernel);
      }
    }
  };
  if (count == 1) return multiply_some(0, 1);
  parallel_pieces(count, grain_for(kTaskWork, (m * n + 256) * (k + 16)), multiply_some);
}

}  // namespace

void gemm(const backend::GemmCall& call) {
  with_float_type(call.dtype, [&]<class T>() {
    multiply_stack<T>({call.m, call.n, call.k, call.a.as<const T>(), call.b.as<const T>(),
                       call.c.as<T>(), static_cast<T>(call.alpha), static_cast<T>(call.beta)},
                      call.batch);
  });
}

}  // namespace ferry::cpu
