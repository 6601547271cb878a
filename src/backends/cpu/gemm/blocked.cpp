#include <numeric>

#include "backends/cpu/gemm/product.hpp"
#include "backends/cpu/scratch.hpp"
#include "runtime/parallel.hpp"

namespace ferry::cpu {
namespace {

/// Into how many parts to cut the rows, so that every thread gets the same number of tasks. Each
/// part packs `b` again, so there are no more than that takes.
std::int64_t count_row_parts(std::int64_t rows, std::int64_t col_parts, std::int64_t work) {
  constexpr std::int64_t kFewestRows = 24;
  if (work < 2 * kTaskWork) return 1;
  const std::int64_t workers = std::min<std::int64_t>(threads(), work / kTaskWork);
  if (col_parts >= 8 * workers) return 1;
  const std::int64_t even = workers / std::gcd(col_parts, workers);
  return std::clamp<std::int64_t>(std::min(even, divide_up(8 * workers, col_parts)), 1,
                                  divide_up(rows, kFewestRows));
}

/// The part of a product that starts at its `a`, `b` and `c`, on this thread.
template <class T>
void multiply_part(const BlockKernel<T>& kernel, const Product<T>& part) {
  thread_local Scratch scratch;
  const std::int64_t steps = std::max<std::int64_t>(1, divide_up(part.k, kBlockDepth));
  const std::int64_t step_depth = divide_up(part.k, steps);
  for (std::int64_t step = 0; step < steps; ++step) {
    // Polled before the scratch is taken, since a signal handler may call ferry too.
    if (step > 0) backend::poll_interrupt();
    const std::int64_t done = step * step_depth;
    const std::int64_t depth = std::min(step_depth, part.k - done);
    T* packed = scratch.take<T>(kernel.packed_size(depth, part.n));
    pack(kernel, part.b.from(done, 0), depth, part.n, packed);
    kernel.multiply({part.m, part.n, depth, part.a.from(0, done), kernel.panels(packed, depth),
                     part.c, part.alpha, step == 0 ? part.beta : 1, part.c.template as<const T>()});
  }
}

/// `a` with adjacent columns, in `storage`.
template <class T>
Matrices<const T> rows_of(const Product<T>& product, Buffer& storage) {
  constexpr std::int64_t kRowsAtOnce = 64;
  const std::int64_t stride = padded_stride(product.k);
  storage = Buffer(product.m * stride * static_cast<std::int64_t>(sizeof(T)));
  const Matrices<T> rows{static_cast<T*>(storage.data()), 0, stride};
  parallel_pieces(product.m, kRowsAtOnce, [&](std::int64_t first, std::int64_t last) {
    copy_block(product.a.from(first, 0), rows.from(first, 0), last - first, product.k);
  });
  return rows.template as<const T>();
}

}  // namespace

template <class T>
void multiply_blocked(const Product<T>& product) {
  const BlockKernel<T> kernel = block_kernel<T>();
  const auto [m, n, k, strided_a, b, c, alpha, beta] = product;
  Buffer storage;
  const bool fits_cache = m * k <= 1 << 14;
  const Matrices<const T> a =
      strided_a.col_stride == 1 || fits_cache ? strided_a : rows_of(product, storage);

  const std::int64_t panels = divide_up(n, kernel.panel_width);
  const std::int64_t col_parts = divide_up(n, kernel.block_cols());
  const std::int64_t row_parts = count_row_parts(m, col_parts, m * n * (k + 8));
  const auto multiply_parts = [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t task = first; task < last; ++task) {
      const auto row_at = [&](std::int64_t part) { return part * product.m / row_parts; };
      const auto col_at = [&](std::int64_t part) {
        return std::min(product.n, part * panels / col_parts * kernel.panel_width);
      };
      const std::int64_t top = row_at(task / col_parts);
      const std::int64_t left = col_at(task % col_parts);
      multiply_part<T>(
          kernel, {row_at(task / col_parts + 1) - top, col_at(task % col_parts + 1) - left,
                   product.k, a.from(top, 0), product.b.from(0, left), product.c.from(top, left),
                   product.alpha, product.beta});
    }
  };
  const std::int64_t tasks = row_parts * col_parts;
  parallel_pieces(tasks, grain_for(kTaskWork, m * n * (k + 8) / tasks), multiply_parts);
}

template void multiply_blocked(const Product<float>&);
template void multiply_blocked(const Product<double>&);

}  // namespace ferry::cpu
