#include "backends/cpu/gemm/dots.hpp"

#include "runtime/arithmetic.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/gemm/dots.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int kMostFew = 4;
constexpr int kMany = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 6 : 3;

template <int kFew, class T>
HWY_NOINLINE void dot_tile(const Dots<T>& dots, std::int64_t top, std::int64_t left) {
  const hn::ScalableTag<T> tag;
  using V = hn::Vec<decltype(tag)>;
  constexpr std::int64_t kLanes = hn::MaxLanes(tag);
  // Past the last row, a tile computes that row again and stores the same sums.
  const auto many_row = [&](int j) { return std::min(left + j, dots.many_rows - 1); };
  const T* few = &dots.few(top, 0);
  const std::int64_t few_stride = dots.few.row_stride;
  const T* many[kMany];
  V sums[kMany][kFew];
#pragma GCC unroll 32
  for (int i = 0; i < kMany * kFew; ++i) {
    many[i / kFew] = &dots.many(many_row(i / kFew), 0);
    sums[i / kFew][i % kFew] = hn::Zero(tag);
  }

  // While later rows of `few` go over this tile again, the next one is fetched.
  const T* upcoming = &dots.many(many_row(kMany + static_cast<int>(top / kMostFew) % 2 * 3), 0);
  const std::int64_t many_stride = dots.many.row_stride;
  const std::int64_t whole = dots.depth / kLanes * kLanes;
  for (std::int64_t k = 0; k < whole; k += kLanes) {
    V factors[kFew];
#pragma GCC unroll 4
    for (int i = 0; i < kFew; ++i) factors[i] = hn::LoadU(tag, few + i * few_stride + k);
    if (dots.few_rows > kMostFew) {
#pragma GCC unroll 4
      for (int j = 0; j < 3; ++j) __builtin_prefetch(upcoming + j * many_stride + k, 0, 2);
    }
#pragma GCC unroll 8
    for (int j = 0; j < kMany; ++j) {
      const V values = hn::LoadU(tag, many[j] + k);
#pragma GCC unroll 4
      for (int i = 0; i < kFew; ++i) sums[j][i] = hn::MulAdd(factors[i], values, sums[j][i]);
    }
  }

  T totals[kMany * kFew];
#pragma GCC unroll 32
  for (int i = 0; i < kMany * kFew; ++i) {
    totals[i] = hn::GetLane(hn::SumOfLanes(tag, sums[i / kFew][i % kFew]));
  }
  for (int at = 0; at < kMany * kFew; ++at) {
    const std::int64_t i = top + at % kFew;
    const std::int64_t j = many_row(at / kFew);
    T rest = 0;
    for (std::int64_t k = whole; k < dots.depth; ++k) rest += dots.few(i, k) * dots.many(j, k);
    dots.sums(i, j) = totals[at] + rest;
  }
}

template <class T>
void compute_dots(const Dots<T>& dots) {
  for (std::int64_t left = 0; left < dots.many_rows; left += kMany) {
    for (std::int64_t top = 0; top < dots.few_rows; top += kMostFew) {
      with_constant<kMostFew>(dots.few_rows - top,
                              [&]<int kFew>() { dot_tile<kFew>(dots, top, left); });
    }
  }
}

void compute_floats(const Dots<float>& dots) { compute_dots(dots); }
void compute_doubles(const Dots<double>& dots) { compute_dots(dots); }

}  // namespace
}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

HWY_EXPORT(compute_floats);
HWY_EXPORT(compute_doubles);

void compute(const Dots<float>& dots) { HWY_DYNAMIC_DISPATCH(compute_floats)(dots); }
void compute(const Dots<double>& dots) { HWY_DYNAMIC_DISPATCH(compute_doubles)(dots); }

}  // namespace ferry::cpu
#endif
