#include <cstdlib>
#include <numeric>

#include "backends/cpu/gemm/product.hpp"
#include "backends/cpu/scratch.hpp"
#include "runtime/parallel.hpp"

namespace ferry::cpu {
namespace {

/// Up to so many rows never repay packing `b`.
constexpr std::int64_t kFewRows = 16;
/// For each thread, when `c` is cut between rows.
constexpr std::int64_t kFewestRows = 12;

struct Parts {
  std::int64_t down;
  std::int64_t across;
};

/// How to cut `c`, whose columns make so many `blocks`, so that all workers get the same number of
/// tasks. Each cut between rows has `b` read and packed again, so there are no more than that
/// takes.
Parts count_parts(std::int64_t rows, std::int64_t cols, std::int64_t blocks, std::int64_t workers) {
  constexpr std::int64_t kFewestCols = 64;
  if (blocks >= 8 * workers) return {1, blocks};
  const std::int64_t across = round_up(blocks, workers);
  if (cols >= across * std::max(kFewestCols, 2 * rows)) return {1, across};
  const std::int64_t even = workers / std::gcd(blocks, workers);
  return {std::min({even, divide_up(8 * workers, blocks), divide_up(rows, kFewestRows)}), blocks};
}

/// Whether the kernel can read `b` where it lies, and packing would not pay. The less memory that
/// `b` spans, the more rows it takes to repay packing.
template <class T>
bool reads_in_place(const BlockKernel<T>& kernel, const Product<T>& part, std::int64_t depth) {
  if (part.b.col_stride != 1) return false;
  const std::int64_t span = depth * std::abs(part.b.row_stride) * std::int64_t{sizeof(T)};
  if (part.m <= kFewRows || span <= 32 << 10) return true;
  // Wide panels use most of each cache line that they fetch, however far apart the rows lie.
  const bool has_wide_panels = kernel.panel_width * sizeof(T) >= 256;
  const std::int64_t most_rows = span <= 512 << 10 ? 200 : has_wide_panels ? 48 : 0;
  return part.m <= most_rows && !crowds_cache<T>(part.b.row_stride);
}

/// A block of columns, on this thread.
template <class T>
void multiply_part(const BlockKernel<T>& kernel, const Product<T>& part, std::int64_t step_depth) {
  for (std::int64_t done = 0; done == 0 || done < part.k; done += step_depth) {
    // Polled before the scratch is taken, since a signal handler may call ferry too.
    if (done > 0) backend::poll_interrupt();
    const std::int64_t depth = std::min(step_depth, part.k - done);
    const bool is_in_place = reads_in_place(kernel, part, depth);
    thread_local Scratch scratch;
    T* packed = is_in_place ? nullptr : scratch.take<T>(kernel.packed_size(depth, part.n));
    const Matrices<const T> in_place{nullptr, kernel.panel_width, part.b.row_stride};
    Block<T> block{part.m,
                   part.n,
                   depth,
                   part.a,
                   is_in_place ? in_place : kernel.panels(packed, depth),
                   part.c,
                   part.alpha,
                   done == 0 ? part.beta : 1,
                   part.c.template as<const T>()};
    for (std::int64_t i = 0; i < part.count; ++i) {
      const Matrices<const T> b = part.b.from(done, 0, i);
      if (is_in_place) {
        block.b.data = b.data;
      } else if (i == 0 || b.batch_stride != 0) {
        pack(kernel, b, depth, part.n, packed);
      }
      block.a.data = part.a.from(0, done, i).data;
      block.addend.data = block.c.data = part.c.from(0, 0, i).data;
      kernel.multiply(block);
    }
  }
}

}  // namespace

template <class T>
Product<T> with_padded_a(Product<T> product, Temporary<T>& storage) {
  const std::int64_t rows = product.m;
  const std::int64_t stride = padded_stride(product.k);
  const Matrices<T> copy{storage.take(product.count * rows * stride), rows * stride, stride};
  parallel_pieces(
      rows, 64 * grain_for(1 << 9, product.k), [&](std::int64_t first, std::int64_t last) {
        for (std::int64_t i = 0; i < product.count; ++i) {
          copy_block(product.a.from(first, 0, i), copy.from(first, 0, i), last - first, product.k);
        }
      });
  product.a = copy.template as<const T>();
  return product;
}

template <class T>
void multiply_blocked(const Product<T>& product, bool in_parallel) {
  const BlockKernel<T>& kernel = block_kernel<T>();
  const std::int64_t m = product.m;
  const std::int64_t n = product.n;
  const std::int64_t k = product.k;
  if (const auto& a = product.a; a.col_stride != 1 && m * k > 1 << 14 &&
                                 (a.row_stride != 1 || crowds_cache<T>(a.col_stride))) {
    Temporary<T> storage;
    return multiply_blocked(with_padded_a(product, storage), in_parallel);
  }

  const std::int64_t depth = even_depth(std::max<std::int64_t>(k, 1));
  // Shallow blocks are wider, so that `c` is written in long runs.
  const std::int64_t most_cols = kernel.block_cols() * (depth <= 64 ? 4 : 1);
  const std::int64_t work = (m + 4) * kernel.row_work(k, n);
  // Writing to lines in another core's cache takes longer than a shallow sum.
  const std::int64_t task_work = k <= 8 ? 2 * kTaskWork : kTaskWork;
  const std::int64_t wanted = in_parallel ? (work + task_work / 2) / task_work : 1;
  if (n <= most_cols && wanted <= 1) return multiply_part(kernel, product, depth);

  const std::int64_t workers = wanted > 1 ? std::min<std::int64_t>(wanted, threads()) : 1;
  const std::int64_t blocks = divide_up(n, most_cols);
  // Threads on both sides of a cut between columns fight over a cache line of each row. In a short
  // job, or one that does little but write, that can take longer than reading `b` twice.
  const bool is_short = wanted <= (k <= 16 ? 200 : 8) * workers;
  const bool by_rows = is_short && m >= kFewestRows * workers && k * n <= 1000 * m;
  const Parts parts = by_rows ? Parts{workers, blocks} : count_parts(m, n, blocks, workers);
  // Whole panels are a little faster, unless they are too few to share evenly.
  const std::int64_t unit = n >= 16 * kernel.panel_width ? kernel.panel_width : kernel.lanes;
  const std::int64_t units = divide_up(n, unit);
  const auto row_at = [&](std::int64_t part) { return part * m / parts.down; };
  const auto col_at = [&](std::int64_t part) {
    return std::min(n, part * units / parts.across * unit);
  };
  const auto multiply_parts = [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t task = first; task < last; ++task) {
      const std::int64_t row = task / parts.across;
      const std::int64_t col = task % parts.across;
      multiply_part(
          kernel, product.part(row_at(row), row_at(row + 1), col_at(col), col_at(col + 1)), depth);
    }
  };
  const std::int64_t tasks = parts.down * parts.across;
  parallel_pieces(tasks, by_rows || wanted <= 1 ? parts.across : grain_for(kTaskWork, work / tasks),
                  multiply_parts);
}

template Product<float> with_padded_a(Product<float>, Temporary<float>&);
template Product<double> with_padded_a(Product<double>, Temporary<double>&);
template void multiply_blocked(const Product<float>&, bool);
template void multiply_blocked(const Product<double>&, bool);

}  // namespace ferry::cpu
