#include "backends/cpu/gemm/transpose.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/gemm/transpose.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/gemm/first_lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

using backend::Matrices;

/// Up to a vector's length each way. Dealing out even and odd lanes, once for each bit of that
/// length, swaps a lane's number with its vector's.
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
#if HWY_TARGET != HWY_SCALAR
#pragma GCC unroll 4
  for (int bit = 1; bit < kLanes; bit *= 2) {
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) {
      if ((i & bit) != 0) continue;
      const auto even = hn::ConcatEven(tag, lines[i + bit], lines[i]);
      lines[i + bit] = hn::ConcatOdd(tag, lines[i + bit], lines[i]);
      lines[i] = even;
    }
  }
#endif
#pragma GCC unroll 16
  for (int i = 0; i < kLanes; ++i, to.data += to.row_stride) {
    if (i < rows) row.store(lines[i], to.data);
  }
}

template <class T>
HWY_INLINE void transpose_all(Matrices<const T> from, Matrices<T> to, std::int64_t rows,
                              std::int64_t cols) {
  constexpr std::int64_t kLanes = hn::MaxLanes(hn::ScalableTag<T>{});
  for (std::int64_t left = 0; left < cols; left += kLanes) {
    std::int64_t top = 0;
    for (; top + kLanes <= rows && left + kLanes <= cols; top += kLanes) {
      transpose_square(from.from(top, left), to.from(top, left), kLanes, kLanes);
    }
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
