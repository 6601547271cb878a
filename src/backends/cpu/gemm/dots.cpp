#include "backends/cpu/gemm/dots.hpp"

#include "runtime/arithmetic.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/gemm/dots.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/gemm/first_lanes-inl.hpp"
#include "backends/cpu/gemm/sum_lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

constexpr int kMostFew = 4;
constexpr int kMany = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? kDotColumns : kDotColumns / 2;

template <class T>
using Tag = hn::ScalableTag<T>;

/// `part` is a copy, which the stores cannot be taken to change.
template <int kFew, int kCols, class T>
HWY_INLINE void store_totals(const Product<T> part, std::int64_t left, hn::Vec<Tag<T>>* sums) {
  constexpr int kLanes = hn::MaxLanes(Tag<T>{});
  constexpr int kSums = kFew * kCols;
  sum_lanes<kSums, kLanes>(sums);
  HWY_ALIGN T totals[round_up(kSums, kLanes)];
#pragma GCC unroll 32
  for (int i = 0; i < kSums; i += kLanes) hn::Store(sums[i / kLanes], Tag<T>{}, totals + i);
#pragma GCC unroll 8
  for (int j = 0; j < kCols; ++j) {
    if (left + j == part.n) break;
#pragma GCC unroll 4
    for (int i = 0; i < kFew; ++i) part.store(i, left + j, totals[j * kFew + i]);
  }
}

/// For `kFew` rows of `a`, which meet `kCols` columns of `b` at a time. Meanwhile three `upcoming`
/// columns are fetched, if there are any.
template <int kFew, int kCols, class T>
HWY_NOINLINE void multiply_rows(const Product<T>& part, const T* upcoming) {
  const Tag<T> tag;
  using V = hn::Vec<Tag<T>>;
  constexpr std::int64_t kLanes = hn::MaxLanes(tag);
  constexpr int kSums = kFew * kCols;
  // With fewer than four sums under way, each step waits for the one before.
  constexpr int kWays = divide_up(4, kSums);
  const std::int64_t whole = part.k / kLanes * kLanes;
  const std::int64_t rest = part.k - whole;
  const auto load_whole = [&](const T* from) HWY_ATTR { return hn::LoadU(tag, from); };
  const auto load_rest = [&](const T* from) HWY_ATTR {
    if constexpr (kHasMasks) return FirstLanes<T>(rest).load(from);
    return hn::IfThenZeroElse(hn::FirstN(tag, kLanes - rest), hn::LoadU(tag, from + rest - kLanes));
  };
  for (std::int64_t left = 0; left < part.n; left += kCols) {
    // Past the end, the last column is taken again.
    const T* columns[kCols];
#pragma GCC unroll 8
    for (int j = 0; j < kCols; ++j) columns[j] = &part.b(0, std::min(left + j, part.n - 1));
    V sums[kWays * kSums];
#pragma GCC unroll 32
    for (V& sum : sums) sum = hn::Zero(tag);
    const auto add = [&](std::int64_t k, V* to, const auto& load) HWY_ATTR
        __attribute__((always_inline)) {
          V factors[kFew];
#pragma GCC unroll 4
          for (int i = 0; i < kFew; ++i) factors[i] = load(&part.a(i, 0) + k);
#pragma GCC unroll 8
          for (int j = 0; j < kCols; ++j) {
            const V values = load(columns[j] + k);
#pragma GCC unroll 4
            for (int i = 0; i < kFew; ++i) {
              to[j * kFew + i] = hn::MulAdd(factors[i], values, to[j * kFew + i]);
            }
          }
        };
    std::int64_t k = 0;
    if constexpr (kWays > 1) {
      for (; k + kWays * kLanes <= whole; k += kWays * kLanes) {
#pragma GCC unroll 4
        for (int way = 0; way < kWays; ++way) add(k + way * kLanes, sums + way * kSums, load_whole);
      }
#pragma GCC unroll 8
      for (int i = kSums; i < kWays * kSums; ++i)
        sums[i % kSums] = hn::Add(sums[i % kSums], sums[i]);
    }
    for (; k < whole; k += kLanes) {
      if (upcoming != nullptr) {
#pragma GCC unroll 4
        for (int j = 0; j < 3; ++j) __builtin_prefetch(upcoming + j * part.b.col_stride + k, 0, 2);
      }
      add(k, sums, load_whole);
    }
    if (rest > 0) add(whole, sums, load_rest);

    store_totals<kFew, kCols>(part, left, sums);
  }
}

template <class T>
HWY_INLINE void multiply_few(const Product<T>& part, const T* upcoming) {
  with_constant<kMostFew>(part.m, [&]<int kFew>() {
    if (part.n > kFewDotColumns) return multiply_rows<kFew, kMany>(part, upcoming);
    with_constant<kFewDotColumns>(part.n,
                                  [&]<int kCols>() { multiply_rows<kFew, kCols>(part, upcoming); });
  });
}

/// Columns of `b` go by in runs short enough to stay in the L1 cache until all of `a` has met them.
template <class T>
void compute_dots(const Product<T>& product) {
  if (product.m <= kMostFew) return multiply_few<T>(product, nullptr);
  constexpr std::int64_t kRun = 2048 / sizeof(T);
  const auto& [m, n, k, a, b, c, alpha, beta] = product;
  const std::int64_t width = kMany * (k < kRun / 4 ? 4 : 1);
  for (std::int64_t left = 0; left < n; left += width) {
    for (std::int64_t done = 0; done < k; done += kRun) {
      const std::int64_t later = done + 2 * kRun;
      const auto next =
          later < k ? b.from(later, left) : b.from(std::min(done, later - k), left + width);
      for (std::int64_t top = 0; top < m; top += kMostFew) {
        const std::int64_t fetched = 3 * top / kMostFew;
        multiply_few<T>(
            {m - top, std::min(width, n - left), std::min(kRun, k - done), a.from(top, done),
             b.from(done, left), c.from(top, left), alpha, done == 0 ? beta : 1},
            fetched < kMany ? next.from(0, fetched).data : nullptr);
      }
    }
  }
}

void compute_floats(const Product<float>& product) { compute_dots(product); }
void compute_doubles(const Product<double>& product) { compute_dots(product); }

}  // namespace
}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

HWY_EXPORT(compute_floats);
HWY_EXPORT(compute_doubles);

void multiply_by_dots(const Product<float>& product) {
  HWY_DYNAMIC_DISPATCH(compute_floats)(product);
}
void multiply_by_dots(const Product<double>& product) {
  HWY_DYNAMIC_DISPATCH(compute_doubles)(product);
}

}  // namespace ferry::cpu
#endif
