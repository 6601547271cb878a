#include <bit>

#include "backends/cpu/gemm/dots.hpp"
#include "backends/cpu/gemm/folded.hpp"
#include "backends/cpu/gemm/product.hpp"
#include "backends/cpu/gemm/row_sum.hpp"
#include "backends/cpu/gemm/short_columns.hpp"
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
    case Kernel::short_columns: return multiply_short_columns(part);
    case Kernel::row_sums: return sum_rows(part);
  }
}

/// Stores the sums of these columns, which may have any strides in `c`.
template <class T>
void store_sums(const Product<T> part, Matrices<const T> sums) {
  if (part.c.row_stride == 1 && part.m >= kLeastTransposed && part.alpha == 1 && part.beta == 0) {
    return copy_block(sums.transposed(), part.c.transposed(), part.n, part.m);
  }
  for (std::int64_t row = 0; row < part.m; ++row) {
    for (std::int64_t col = 0; col < part.n; ++col) part.store(row, col, sums(row, col));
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
  const std::int64_t work = (n + 1) * work_of_column(product);
  // No sum depends on where the columns are cut, so those cuts may follow the threads.
  const std::int64_t fewest_strips = divide_up(n, (m > 16 ? 8192 : 32768) / sizeof(T));
  const bool is_shared = fewest_strips > 1 || kernel == Kernel::row_sums;
  const std::int64_t strips =
      round_up(fewest_strips, is_shared ? divide_up(threads(), depth_parts) : 1);
  const std::int64_t part_cols = along_depth
                                     ? columns_at_once(kernel) * grain_for(1 << 15, part_depth)
                                     : divide_up(n, strips * 64) * 64;
  const std::int64_t col_parts = divide_up(n, part_cols);
  const std::int64_t tasks = depth_parts * col_parts;
  const bool tasks_are_few = tasks == 1 || tasks < threads();
  const auto for_each_task = [&](const auto& use) {
    parallel_pieces(
        tasks, grain_for(kTaskWork, work / tasks), [&](std::int64_t first, std::int64_t last) {
          for (std::int64_t task = first; task < last; ++task) {
            const std::int64_t left = task % col_parts * part_cols;
            use(product.part(0, m, left, std::min(n, left + part_cols)), left, task / col_parts);
          }
        });
  };
  const auto sum_range = [&](const Product<T>& strip, std::int64_t range, Matrices<T> sums) {
    const std::int64_t done = range * part_depth;
    run_kernel<T>(kernel,
                  {m, strip.n, std::min(part_depth, k - done), strip.a.from(0, done),
                   strip.b.from(done, 0), sums, 1, 0},
                  tasks_are_few);
  };

  // Whole sums are stored while they are in the cache.
  if (depth_parts == 1) {
    return for_each_task([&](const Product<T>& strip, std::int64_t /*left*/, std::int64_t range) {
      Temporary<T> storage;
      const Matrices<T> sums{storage.take(m * padded_stride(strip.n)), 0, padded_stride(strip.n)};
      sum_range(strip, range, sums);
      store_sums(strip, sums.template as<const T>());
    });
  }
  const std::int64_t stride = padded_stride(n);
  Temporary<T> storage;
  const Matrices<T> sums{storage.take(m * depth_parts * stride), m * stride, stride};
  for_each_task([&](const Product<T>& strip, std::int64_t left, std::int64_t range) {
    sum_range(strip, range, sums.from(0, left, range));
  });
  parallel_pieces(
      n, grain_for(1 << 16, m * depth_parts), [&](std::int64_t first, std::int64_t last) {
        for (std::int64_t row = 0; row < m; ++row) {
          T* total = &sums(row, 0);
          for (std::int64_t range = 1; range < depth_parts; ++range) {
            const T* more = sums.from(row, 0, range).data;
            for (std::int64_t col = first; col < last; ++col) total[col] += more[col];
          }
        }
        store_sums(product.part(0, m, first, last), sums.from(0, first).template as<const T>());
      });
}

}  // namespace

template <class T>
void multiply_skinny(Product<T> product, Kernel kernel) {
  if (kernel == Kernel::tiles) return multiply_in_ranges(product, kernel);
  const auto run_columns = [&](std::int64_t first, std::int64_t last) {
    run_kernel(kernel, product.part(0, product.m, first, last));
  };
  if (kernel == Kernel::short_columns) {
    const std::int64_t work = (product.m + 2) * (product.k + 1) * std::int64_t{sizeof(T) / 2};
    return parallel_pieces(product.n, 64 * grain_for(kTaskWork / 64, work), run_columns);
  }
  // Dots and row sums need adjacent columns, and gain from padded rows when they reread many often.
  Temporary<T> storage;
  if (kernel != Kernel::folded &&
      (product.a.col_stride != 1 || (product.m > 4 && product.n > 4 * product.m))) {
    product.a = padded_rows(product.a, product.m, product.k, storage);
  }
  if (!runs_along_depth(kernel) || product.k > kDotDepth)
    return multiply_in_ranges(product, kernel);
  const std::int64_t columns = columns_at_once(kernel);
  if (product.n <= columns) return run_kernel(kernel, product);
  parallel_pieces(product.n, columns * grain_for(2 * kTaskWork / columns, work_of_column(product)),
                  run_columns);
}

template void multiply_skinny(Product<float>, Kernel);
template void multiply_skinny(Product<double>, Kernel);

}  // namespace ferry::cpu
