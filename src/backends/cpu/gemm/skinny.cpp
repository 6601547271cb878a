#include <bit>

#include "backends/cpu/gemm/dots.hpp"
#include "backends/cpu/gemm/folded.hpp"
#include "backends/cpu/gemm/interleaved.hpp"
#include "backends/cpu/gemm/product.hpp"
#include "backends/cpu/gemm/row_sum.hpp"
#include "backends/cpu/gemm/shallow.hpp"
#include "runtime/parallel.hpp"

namespace ferry::cpu {
namespace {

/// In place of `kRangeDepth`, since each lane of a dot product has a sum of its own.
constexpr std::int64_t kDotDepth = 8192;

/// A tall product goes by in bands, whose part of `c` stays in the L1 cache.
constexpr std::int64_t kBandRows = 96;

bool runs_along_depth(Kernel kernel) { return kernel == Kernel::dots || kernel == Kernel::folded; }

std::int64_t columns_at_once(Kernel kernel) {
  return kernel == Kernel::dots ? kDotColumns : kFoldedColumns;
}

/// Only tiles can start threads of their own.
template <class T>
void run_kernel(Kernel kernel, const Product<T>& part, bool in_parallel = false) {
  switch (kernel) {
    case Kernel::tiles: return multiply_blocked(part, in_parallel);
    case Kernel::dots: return multiply_by_dots(part);
    case Kernel::folded: return multiply_folded(part);
    case Kernel::shallow: return multiply_shallow(part);
    case Kernel::interleaved: return multiply_interleaved(part);
    case Kernel::row_sums: return sum_rows(part);
  }
}

/// Stores the sums of these columns, which may have any strides in `c`.
template <class T>
void store_sums(const Product<T> part, Matrices<const T> sums) {
  if (part.c.row_stride == 1 && repays_transposing(part.n, part.m, part.c.col_stride) &&
      part.alpha == 1 && part.beta == 0) {
    return copy_block(sums.transposed(), part.c.transposed(), part.n, part.m);
  }
  for (std::int64_t row = 0; row < part.m; ++row) {
    for (std::int64_t col = 0; col < part.n; ++col) part.store(row, col, sums(row, col));
  }
}

/// For a single product. The sums pass through a buffer, so `c` has any strides. Threads share
/// it if `steps` are enough.
template <class T>
void multiply_in_ranges(const Product<T>& product, Kernel kernel, double steps) {
  const bool along_depth = runs_along_depth(kernel);
  const std::int64_t m = product.m;
  const std::int64_t n = product.n;
  const std::int64_t k = product.k;
  // A power of two of equal ranges shares out evenly.
  const auto depth_parts = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(
      std::min<std::int64_t>(divide_up(k, along_depth ? kDotDepth : kRangeDepth), 64)));
  const std::int64_t part_depth = divide_up(k, depth_parts);
  // The cuts between columns follow the threads.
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
    parallel_pieces(tasks, even_grain(tasks, steps), [&](std::int64_t first, std::int64_t last) {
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
void multiply_skinny(Product<T> product, Way way) {
  const Kernel kernel = way.kernel;
  // Dots and row sums need adjacent columns, and gain from padded rows when they reread many often.
  Temporary<T> storage;
  if ((kernel == Kernel::dots || kernel == Kernel::row_sums) &&
      (product.a.col_stride != 1 || (product.m > 4 && product.n > 4 * product.m))) {
    product = with_padded_a(product, storage);
  }
  const bool is_buffered = kernel == Kernel::tiles || kernel == Kernel::row_sums ||
                           (kernel == Kernel::shallow && product.c.col_stride != 1) ||
                           product.k > kDotDepth;
  const auto multiply = [&](const Product<T>& part) {
    if (!is_buffered) return run_kernel(kernel, part);
    // A band, or one of several products, is already a thread's share.
    const double steps = part.count == 1 && part.m == product.m ? way.steps : 0;
    for (std::int64_t i = 0; i < part.count; ++i) {
      multiply_in_ranges(part.of_stack(i), kernel, steps);
    }
  };
  const auto grain = [&](std::int64_t length, std::int64_t unit) {
    return product.count > 1 ? length : round_up(even_grain(length, way.steps), unit);
  };

  if (product.m > std::max(kBandRows, product.n) && product.k <= kRangeDepth) {
    const bool is_one_pass = !is_buffered && product.n <= block_kernel<T>().lanes;
    const std::int64_t band = is_one_pass ? product.m : kBandRows;
    return parallel_pieces(
        product.m, grain(product.m, 16), [&](std::int64_t first, std::int64_t last) {
          for (std::int64_t top = first; top < last; top += band) {
            multiply(product.part(top, std::min(last, top + band), 0, product.n));
          }
        });
  }
  if (is_buffered) return multiply(product);
  parallel_pieces(product.n,
                  grain(product.n, runs_along_depth(kernel) ? columns_at_once(kernel) : 16),
                  [&](std::int64_t first, std::int64_t last) {
                    multiply(product.part(0, product.m, first, last));
                  });
}

template void multiply_skinny(Product<float>, Way);
template void multiply_skinny(Product<double>, Way);

}  // namespace ferry::cpu
