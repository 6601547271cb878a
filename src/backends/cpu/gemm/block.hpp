#pragma once

#include <algorithm>
#include <cstdint>

#include "backends/cpu/gemm/transpose.hpp"
#include "runtime/arithmetic.hpp"
#include "runtime/calls.hpp"

// The register-tiled product of two blocks that fit the cache, under GEMM and MLP alike.
namespace ferry::cpu {

using backend::Matrices;

/// Terms that are summed in registers before the sum is added to memory.
inline constexpr std::int64_t kBlockDepth = 384;

/// The depth of the fewest even blocks that cover `depth`.
constexpr std::int64_t even_depth(std::int64_t depth) {
  return depth <= kBlockDepth ? depth : divide_up(depth, divide_up(depth, kBlockDepth));
}

/// How many of `count` lines to take next, in equal groups of `most` or else as one smaller group.
/// Two middling groups at the end are faster than a full one and a thin one.
constexpr std::int64_t next_even_groups(std::int64_t count, std::int64_t most) {
  if (count <= 2 * most) return count > most ? count / 2 : count;
  return count % most == 0 ? count : (count / most - 1) * most;
}

/// A stride for scratch rows of `length`: an odd multiple of 16, since one with a large power of
/// two in it would crowd the rows of a tile into the same cache sets.
constexpr std::int64_t padded_stride(std::int64_t length) {
  return length <= 16 ? 16 : (round_up(length, 16) + 16) | 16;
}

/// `c = alpha * a * b + beta * addend`, then ReLU if asked. `b` is stored as `Stored`.
template <class T, class Stored = T>
struct Block {
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  std::int64_t depth = 0;
  Matrices<const T> a;
  /// Panels of `panel_width` columns, `batch_stride` apart. Those of a narrower type must be
  /// readable in whole vectors.
  Matrices<const Stored> b;
  Matrices<T> c;
  T alpha = 1;
  T beta = 0;
  /// Not read when `beta` is zero. A bias has a row stride of zero.
  Matrices<const T> addend = {};
  bool relu = false;
};

/// One instruction set's kernel, and the layout it wants.
template <class T, class Stored = T>
struct BlockKernel {
  std::int64_t lanes;
  std::int64_t panel_width;
  void (*multiply)(const Block<T, Stored>&);

  /// Columns of `b` whose panels stay in the L2 cache while all rows of `a` pass.
  [[nodiscard]] std::int64_t block_cols() const { return 4 * panel_width; }

  /// The time that a row of `c` takes, in the unit of `kTaskWork`. Lanes past its end cost as much
  /// as the others, and finishing a sum as much as some terms.
  [[nodiscard]] std::int64_t row_work(std::int64_t depth, std::int64_t cols) const {
    return 16 * divide_up(cols, lanes) * (depth + 6);
  }

  /// Elements that `pack` writes.
  [[nodiscard]] std::int64_t packed_size(std::int64_t depth, std::int64_t cols) const {
    return depth * round_up(cols, panel_width);
  }

  [[nodiscard]] Matrices<const Stored> panels(const Stored* packed, std::int64_t depth) const {
    return {packed, depth * panel_width, panel_width};
  }
};

/// The kernel for the best instruction set that this processor has.
template <class T, class Stored = T>
const BlockKernel<T, Stored>& block_kernel();

/// Copies a block with any strides into rows of `to`, whose columns are one element apart.
template <class From, class To>
void copy_block(Matrices<const From> from, Matrices<To> to, std::int64_t rows, std::int64_t cols) {
  // Short rows do not repay a call each.
  if (from.col_stride == 1 && cols >= 16) {
    for (std::int64_t row = 0; row < rows; ++row) std::copy_n(&from(row, 0), cols, &to(row, 0));
    return;
  }
  if constexpr (std::same_as<From, To> && std::floating_point<To>) {
    if (from.row_stride == 1 && repays_transposing(rows, cols, to.row_stride))
      return transpose_block(from, to, rows, cols);
  }
  // Eight columns at a time: few enough lines to stay in L1 when strides are powers of two.
  constexpr std::int64_t kStrip = 8;
  for (std::int64_t first = 0; first < cols; first += kStrip) {
    const auto copy_strip = [&](auto width) {
      for (std::int64_t row = 0; row < rows; ++row) {
        const From* source = &from(row, first);
        To* target = to.data + row * to.row_stride + first;
        for (std::int64_t i = 0; i < width; ++i) {
          target[i] = static_cast<To>(source[i * from.col_stride]);
        }
      }
    };
    if (cols - first >= kStrip) {
      copy_strip(std::integral_constant<std::int64_t, kStrip>{});
    } else {
      copy_strip(cols - first);
    }
  }
}

/// Copies `b` into the kernel's panels, with zeros after its last column if it reads those.
template <class From, class T, class Stored>
void pack(const BlockKernel<T, Stored>& kernel, Matrices<const From> b, std::int64_t depth,
          std::int64_t cols, Stored* packed) {
  const std::int64_t width = kernel.panel_width;
  // Rows of `b` are read across all panels before the next, which is the order of memory.
  const std::int64_t rows_at_once = b.col_stride == 1 ? 8 : kBlockDepth;
  // The processor does not foresee short runs that lie far apart.
  const bool fetches = b.col_stride == 1 && b.row_stride > 2 * cols;
  for (std::int64_t top = 0; top < depth; top += rows_at_once) {
    const std::int64_t rows = std::min(rows_at_once, depth - top);
    for (std::int64_t left = 0; left < cols; left += width) {
      const Matrices<Stored> panel{packed + left * depth + top * width, 0, width};
      const std::int64_t used = std::min(width, cols - left);
      for (std::int64_t row = 0; row < rows && fetches; ++row) {
        for (std::int64_t col = 0; col < used; col += 64 / sizeof(From)) {
          __builtin_prefetch(&b(top + row + 2 * rows_at_once, left + col), 0, 2);
        }
      }
      if (used < width && !std::same_as<T, Stored>) std::fill_n(panel.data, rows * width, 0);
      copy_block(b.from(top, left), panel, rows, used);
    }
  }
}

}  // namespace ferry::cpu
