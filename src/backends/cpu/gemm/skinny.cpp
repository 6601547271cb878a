#include <bit>

#include "backends/cpu/gemm/dots.hpp"
#include "backends/cpu/gemm/folded.hpp"
#include "backends/cpu/gemm/product.hpp"
#include "backends/cpu/gemm/row_sum.hpp"
#include "runtime/parallel.hpp"

namespace ferry::cpu {
namespace {

/// In place of `kRangeDepth`, since each lane of a dot product has a sum of its own.
constexpr std::int64_t kDotDepth = 8192;

bool runs_along_depth(Kernel kernel) { return kernel == Kernel::dots || kernel == Kernel::folded; }

std::int64_t columns_at_once(Kernel kernel) {
  return kernel == Kernel::dots ? kDotColumns : kFoldedColumns;
}

template <class T>
std::int64_t work_of_column(const Product<T>& product) {
  return (product.m + 4) * (product.k + 32) * std::int64_t{sizeof(T) / 4};
}

/// Only tiles can start threads of their own.
template <class T>
void run_kernel(Kernel kernel, const Product<T>& part, bool in_parallel = false) {
  switch (kernel) {
    case Kernel::tiles: return multiply_blocked(part, in_parallel);
    case Kernel::dots: return multiply_by_dots(part);
    case Kernel::folded: return multiply_folded(part);
    case Kernel::row_sums: return sum_rows(part);
  }
}

/// The sums pass through a buffer, so `c` has any strides.
template <class T>
void multiply_in_ranges(const Product<T>& product, Kernel kernel) {
  const bool along_depth = runs_along_depth(kernel);
  const std::int64_t m = product.m;
  const std::int64_t n = product.n;
  const std::int64_t k = product.k;
  // A power of two of equal ranges shares out evenly.
  const auto depth_parts = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(
      std::min<std::int64_t>(divide_up(k, along_depth ? kDotDepth : kRangeDepth), 64)));
  const std::int64_t part_depth = divide_up(k, depth_parts);
  const std::int64_t most_cols = (m > 16 ? 8192 : 32768) / sizeof(T);
  const std::int64_t part_cols = along_depth
                                     ? columns_at_once(kernel) * grain_for(1 << 15, part_depth)
                                     : divide_up(n, divide_up(n, most_cols) * 64) * 64;
  const std::int64_t col_parts = divide_up(n, part_cols);
  const std::int64_t tasks = depth_parts * col_parts;

  const std::int64_t stride = padded_stride(n);
  Temporary<T> storage;
  const Matrices<T> sums{storage.take(m * depth_parts * stride), m * stride, stride};
  const bool tasks_are_few = tasks == 1 || tasks < threads();
  const auto sum_parts = [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t task = first; task < last; ++task) {
      const std::int64_t done = task / col_parts * part_depth;
      const std::int64_t left = task % col_parts * part_cols;
      const Product<T> part{m,
                            std::min(part_cols, n - left),
                            std::min(part_depth, k - done),
                            product.a.from(0, done),
                            product.b.from(done, left),
                            sums.from(0, left, task / col_parts),
                            1,
                            0};
      run_kernel(kernel, part, tasks_are_few);
    }
  };
  parallel_pieces(tasks, grain_for(kTaskWork, n * work_of_column(product) / tasks), sum_parts);

  parallel_pieces(n, grain_for(1 << 16, m * depth_parts),
                  [&](std::int64_t first, std::int64_t last) {
                    for (std::int64_t row = 0; row < m; ++row) {
                      T* total = &sums(row, 0);
                      for (std::int64_t part = 1; part < depth_parts; ++part) {
                        const T* more = sums.from(row, 0, part).data;
                        for (std::int64_t col = first; col < last; ++col) total[col] += more[col];
                      }
                      for (std::int64_t col = first; col < last; ++col)
                        product.store(row, col, total[col]);
                    }
                  });
}

}  // namespace

template <class T>
void multiply_skinny(Product<T> product, Kernel kernel) {
  if (kernel == Kernel::tiles) return multiply_in_ranges(product, kernel);
  // Dots and row sums need adjacent columns, and gain from padded rows when they reread many often.
  Temporary<T> storage;
  if (kernel != Kernel::folded &&
      (product.a.col_stride != 1 || (product.m > 4 && product.n > 4 * product.m))) {
    product.a = padded_rows(product.a, product.m, product.k, storage);
  }
  if (!runs_along_depth(kernel) || product.k > kDotDepth)
    return multiply_in_ranges(product, kernel);
  const std::int64_t columns = columns_at_once(kernel);
  parallel_pieces(product.n, columns * grain_for(2 * kTaskWork / columns, work_of_column(product)),
                  [&](std::int64_t first, std::int64_t last) {
                    run_kernel(kernel, product.part(0, product.m, first, last));
                  });
}

template void multiply_skinny(Product<float>, Kernel);
template void multiply_skinny(Product<double>, Kernel);

}  // namespace ferry::cpu
