#include "backends/cpu/gemm/dots.hpp"

#include "runtime/arithmetic.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/gemm/dots.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/gemm/across_lanes-inl.hpp"
#include "backends/cpu/gemm/first_lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

constexpr int kMany = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? kDotColumns : kDotColumns / 2;

/// The sums of `kFew` rows of `a` times `kCols` columns of `b`, lane by lane.
template <int kFew, int kCols, class T>
struct Dots {
  using V = hn::Vec<Tag<T>>;
  static constexpr std::int64_t kLanes = hn::MaxLanes(Tag<T>{});
  static constexpr int kSums = kFew * kCols;
  /// With fewer than four sums under way, each step waits for the one before.
  static constexpr int kWays = divide_up(4, kSums);

  /// Meanwhile three `upcoming` columns are fetched, if there are any.
  HWY_INLINE void sum(std::int64_t depth, const T* upcoming) {
    const Tag<T> tag;
    const std::int64_t rest = depth & (kLanes - 1);
    const std::int64_t whole = depth - rest;
    const auto load_whole = [&](const T* from) HWY_ATTR { return hn::LoadU(tag, from); };
    const auto load_rest = [&](const T* from) HWY_ATTR { return FirstLanes<T>(rest).load(from); };
#pragma GCC unroll 32
    for (V& sum : sums) sum = hn::Zero(tag);
    std::int64_t k = 0;
    if constexpr (kWays > 1) {
      for (; k + kWays * kLanes <= whole; k += kWays * kLanes) {
#pragma GCC unroll 4
        for (int way = 0; way < kWays; ++way) add(k + way * kLanes, way, load_whole);
      }
#pragma GCC unroll 8
      for (int i = kSums; i < kWays * kSums; ++i)
        sums[i % kSums] = hn::Add(sums[i % kSums], sums[i]);
    }
    for (; k < whole; k += kLanes) {
      if (upcoming != nullptr) {
#pragma GCC unroll 4
        for (int j = 0; j < 3; ++j) __builtin_prefetch(upcoming + j * b.col_stride + k, 0, 2);
      }
      add(k, 0, load_whole);
    }
    if (rest > 0) add(whole, 0, load_rest);
  }

  /// The fewer lines are held in registers while the others pass.
  template <class Load>
  HWY_INLINE void add(std::int64_t k, int way, const Load& load) {
    constexpr bool kHoldsRows = kFew <= kCols;
    constexpr int kHeld = std::min(kFew, kCols);
    V held[kHeld];
#pragma GCC unroll 4
    for (int i = 0; i < kHeld; ++i)
      held[i] = in_register(load((kHoldsRows ? &a(i, 0) : &b(0, i)) + k));
#pragma GCC unroll 8
    for (int j = 0; j < kSums / kHeld; ++j) {
      V passing = load((kHoldsRows ? &b(0, j) : &a(j, 0)) + k);
      if constexpr (kHeld > 1) passing = in_register(passing);
#pragma GCC unroll 4
      for (int i = 0; i < kHeld; ++i) {
        V& sum = sums[way * kSums + (kHoldsRows ? j * kFew + i : i * kFew + j)];
        sum = hn::MulAdd(held[i], passing, sum);
      }
    }
  }

  /// `part` is a copy, which the stores cannot be taken to change.
  HWY_INLINE void finish(const Product<T> part, std::int64_t left, std::int64_t matrix) {
    sum_lanes<kSums, kLanes>(sums);
    HWY_ALIGN T totals[round_up(kSums, kLanes)];
#pragma GCC unroll 32
    for (int i = 0; i < kSums; i += kLanes) hn::Store(sums[i / kLanes], Tag<T>{}, totals + i);
#pragma GCC unroll 32
    for (int i = 0; i < kSums; ++i) part.store(i % kFew, left + i / kFew, totals[i], matrix);
  }

  Matrices<const T> a;
  Matrices<const T> b;
  V sums[kWays * kSums];
};

template <int kFew, int kCols, class T>
HWY_NOINLINE void multiply_groups(const Product<T>& part, std::int64_t first, std::int64_t last,
                                  const T* upcoming) {
  for (std::int64_t matrix = 0; matrix < part.count; ++matrix) {
    for (std::int64_t left = first; left < last; left += kCols) {
      Dots<kFew, kCols, T> dots{part.a.from(0, 0, matrix), part.b.from(0, left, matrix), {}};
      dots.sum(part.k, upcoming);
      dots.finish(part, left, matrix);
    }
  }
}

template <class T>
HWY_INLINE void multiply_few(const Product<T>& part, const T* upcoming) {
  with_constant<kDotRows>(part.m, [&]<int kFew>() {
    for (std::int64_t left = 0, right = 0; left < part.n; left = right) {
      right = left + next_even_groups(part.n - left, kMany);
      with_constant<kMany>(right - left, [&]<int kCols>() {
        multiply_groups<kFew, kCols>(part, left, right, upcoming);
      });
    }
  });
}

/// A few columns of `b` stay in the cache until all of `a` has met them.
template <class T>
void multiply_many(const Product<T>& product) {
  const auto& [m, n, k, a, b, c, alpha, beta, count] = product;
  const std::int64_t most_cols = kMany * (k * sizeof(T) < 512 ? 4 : 1);
  // The processor foresees long columns, and fetching would only take the place of loads.
  const bool fetches = k * sizeof(T) <= 4096 && n > 16 * kMany;
  for (std::int64_t left = 0, cols = 0; left < n; left += cols) {
    cols = std::min(most_cols, next_even_groups(n - left, most_cols));
    for (std::int64_t top = 0, rows = 0, fetched = 0; top < m; top += rows, fetched += 3) {
      rows = std::min<std::int64_t>(kDotRows, next_even_groups(m - top, kDotRows));
      multiply_few(product.part(top, top + rows, left, left + cols),
                   fetches && fetched < kMany ? b.from(0, left + cols + fetched).data : nullptr);
    }
  }
}

template <class T>
void compute_dots(const Product<T>& product) {
  if (product.m <= kDotRows && (product.count == 1 || product.n <= kMany))
    return multiply_few<T>(product, nullptr);
  for (std::int64_t i = 0; i < product.count; ++i) {
    if (product.m <= kDotRows) {
      multiply_few<T>(product.of_stack(i), nullptr);
    } else {
      multiply_many(product.of_stack(i));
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
