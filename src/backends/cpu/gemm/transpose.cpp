#include "backends/cpu/gemm/transpose.hpp"

#include <algorithm>
#include <bit>

#include "runtime/arithmetic.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/gemm/transpose.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/gemm/across_lanes-inl.hpp"
#include "backends/cpu/gemm/first_lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

using backend::Matrices;

/// Up to a vector's length each way.
template <class T>
HWY_INLINE void transpose_square(Matrices<const T> from, Matrices<T> to, std::int64_t rows,
                                 std::int64_t cols) {
  const hn::ScalableTag<T> tag;
  constexpr int kLanes = hn::MaxLanes(tag);
  const FirstLanes<T> column(rows);
  const FirstLanes<T> row(cols);
  hn::Vec<decltype(tag)> lines[kLanes];
#pragma GCC unroll 16
  for (int i = 0; i < kLanes; ++i) {
    lines[i] = column.load(from.data);
    if (i + 1 < cols) from.data += from.col_stride;
  }
  deal_lanes<kLanes, kLanes>(lines);
#pragma GCC unroll 16
  for (int i = 0; i < kLanes; ++i, to.data += to.row_stride) {
    if (i < rows) row.store(lines[i], to.data);
  }
}

#if HWY_TARGET != HWY_SCALAR
/// Half a vector's length of rows, and a whole one of columns. Loading by halves does the first
/// round of the deal, and splits fewer cache lines.
template <class T>
HWY_INLINE void transpose_half(Matrices<const T> from, Matrices<T> to) {
  const hn::ScalableTag<T> tag;
  constexpr int kHalf = hn::MaxLanes(tag) / 2;
  const hn::Half<decltype(tag)> half;
  hn::Vec<decltype(tag)> lines[kHalf];
#pragma GCC unroll 8
  for (int i = 0; i < kHalf; ++i, from.data += 2 * from.col_stride) {
    // Keeps the compiler from holding every line's offset, for which it has no registers.
    asm("" : "+r"(from.data));
    lines[i] = hn::Combine(tag, hn::LoadU(half, &from(0, 1)), hn::LoadU(half, from.data));
  }
  deal_lanes<kHalf, kHalf>(lines);
#pragma GCC unroll 8
  for (int i = 0; i < kHalf; ++i, to.data += to.row_stride) {
    asm("" : "+r"(to.data));
    hn::StoreU(lines[i], tag, to.data);
  }
}
#endif

/// For rows of `to` that have no gaps, and are so short that a vector holds several, in `kSlots`
/// lanes each. Returns how many are done.
template <int kSlots, class T>
HWY_INLINE std::int64_t transpose_narrow(Matrices<const T> from, T* to, std::int64_t rows,
                                         std::int64_t cols) {
  const hn::ScalableTag<T> tag;
  constexpr int kLanes = hn::MaxLanes(tag);
  const std::int64_t filled = kLanes / kSlots * cols;
  hwy::MakeSigned<T> order[kLanes] = {};
  for (int lane = 0; lane < kLanes; ++lane) {
    if (lane % kSlots < cols) order[lane / kSlots * cols + lane % kSlots] = lane;
  }
  const auto indices = hn::SetTableIndices(tag, order);
  const FirstLanes<T> some_rows(filled);
  std::int64_t top = 0;
  for (; top + kLanes <= rows; top += kLanes) {
    hn::Vec<decltype(tag)> lines[kSlots];
#pragma GCC unroll 8
    for (int i = 0; i < kSlots; ++i) {
      lines[i] = hn::LoadU(tag, &from(0, std::min<std::int64_t>(i, cols - 1)) + top);
    }
    deal_lanes<kSlots, kLanes>(lines);
#pragma GCC unroll 8
    for (int i = 0; i < kSlots; ++i, to += filled) {
      fetch_ahead(to);
      some_rows.store(hn::TableLookupLanes(lines[i], indices), to);
    }
  }
  return top;
}

template <class T>
HWY_INLINE void transpose_all(Matrices<const T> from, Matrices<T> to, std::int64_t rows,
                              std::int64_t cols) {
  constexpr std::int64_t kLanes = hn::MaxLanes(hn::ScalableTag<T>{});
  std::int64_t done = 0;
  if constexpr (kLanes >= 4) {
    if (2 * cols <= kLanes && cols == to.row_stride) {
      with_constant<std::bit_width<unsigned>(kLanes / 4)>(
          std::bit_width<unsigned>(cols - 1), [&]<int kBits>() HWY_ATTR {
            done = transpose_narrow<1 << kBits>(from, to.data, rows, cols);
          });
    }
  }
  for (std::int64_t left = 0; left < cols; left += kLanes) {
    std::int64_t top = done;
#if HWY_TARGET != HWY_SCALAR
    if (2 * rows >= kLanes && left + kLanes <= cols) {
      // A ragged end overlaps the rows before it.
      for (; top < rows; top += kLanes / 2) {
        const std::int64_t first = std::min(top, rows - kLanes / 2);
        transpose_half(from.from(first, left), to.from(first, left));
      }
    }
#endif
    for (; top < rows; top += kLanes) {
      // The processor does not foresee moves under a mask.
      for (std::int64_t i = 4 * kLanes; i < 5 * kLanes; ++i) {
        if (rows < kLanes) __builtin_prefetch(&from(0, left + i));
        if (cols < kLanes) __builtin_prefetch(&to(top + i, 0), 1);
      }
      transpose_square(from.from(top, left), to.from(top, left), std::min(kLanes, rows - top),
                       std::min(kLanes, cols - left));
    }
  }
}

void transpose_floats(Matrices<const float> from, Matrices<float> to, std::int64_t rows,
                      std::int64_t cols) {
  transpose_all(from, to, rows, cols);
}
void transpose_doubles(Matrices<const double> from, Matrices<double> to, std::int64_t rows,
                       std::int64_t cols) {
  transpose_all(from, to, rows, cols);
}

}  // namespace
}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

HWY_EXPORT(transpose_floats);
HWY_EXPORT(transpose_doubles);

void transpose_block(backend::Matrices<const float> from, backend::Matrices<float> to,
                     std::int64_t rows, std::int64_t cols) {
  HWY_DYNAMIC_DISPATCH(transpose_floats)(from, to, rows, cols);
}
void transpose_block(backend::Matrices<const double> from, backend::Matrices<double> to,
                     std::int64_t rows, std::int64_t cols) {
  HWY_DYNAMIC_DISPATCH(transpose_doubles)(from, to, rows, cols);
}

}  // namespace ferry::cpu
#endif
