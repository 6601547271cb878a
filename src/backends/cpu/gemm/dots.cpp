#include "backends/cpu/gemm/dots.hpp"

#include "runtime/arithmetic.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/gemm/dots.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/gemm/first_lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

constexpr int kMostFew = 4;
constexpr int kMany = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? kDotColumns : kDotColumns / 2;

template <class T>
using Tag = hn::ScalableTag<T>;

/// Writes the sum of each vector's lanes to `totals`, which has room for whole vectors. Pairs of
/// vectors are folded into one, so all the sums together cost little more than three steps each.
template <int kCount, int kSpread, class T>
HWY_INLINE void sum_lanes(hn::Vec<Tag<T>>* vectors, T* totals) {
  const Tag<T> tag;
  if constexpr (kSpread == 1) {
#pragma GCC unroll 32
    for (int i = 0; i < kCount; ++i) hn::Store(vectors[i], tag, totals + i * hn::MaxLanes(tag));
  } else {
#if HWY_TARGET != HWY_SCALAR
#pragma GCC unroll 32
    for (int i = 0; i < kCount; i += 2) {
      const auto low = vectors[i];
      const auto high = vectors[std::min(i + 1, kCount - 1)];
      vectors[i / 2] = hn::Add(hn::ConcatEven(tag, high, low), hn::ConcatOdd(tag, high, low));
    }
    sum_lanes<(kCount + 1) / 2, kSpread / 2>(vectors, totals);
#endif
  }
}

/// For `kFew` rows of `a`, which meet `kMany` columns of `b` at a time. Meanwhile three `upcoming`
/// columns are fetched, if there are any.
template <int kFew, class T>
HWY_NOINLINE void multiply_rows(const Product<T>& part, const T* upcoming) {
  const Tag<T> tag;
  using V = hn::Vec<Tag<T>>;
  constexpr std::int64_t kLanes = hn::MaxLanes(tag);
  const std::int64_t whole = part.k / kLanes * kLanes;
  const std::int64_t rest = part.k - whole;
  const auto load_rest = [&](const T* from) HWY_ATTR {
    if constexpr (kHasMasks) return FirstLanes<T>(rest).load(from);
    return hn::IfThenZeroElse(hn::FirstN(tag, kLanes - rest), hn::LoadU(tag, from + rest - kLanes));
  };
  for (std::int64_t left = 0; left < part.n; left += kMany) {
    // Past the end, the last column is taken again.
    const T* columns[kMany];
#pragma GCC unroll 8
    for (int j = 0; j < kMany; ++j) columns[j] = &part.b(0, std::min(left + j, part.n - 1));
    V sums[kMany * kFew];
#pragma GCC unroll 32
    for (V& sum : sums) sum = hn::Zero(tag);
    const auto add = [&](std::int64_t k, const auto& load) HWY_ATTR __attribute__((always_inline)) {
      V factors[kFew];
#pragma GCC unroll 4
      for (int i = 0; i < kFew; ++i) factors[i] = load(&part.a(i, 0) + k);
#pragma GCC unroll 8
      for (int j = 0; j < kMany; ++j) {
        const V values = load(columns[j] + k);
#pragma GCC unroll 4
        for (int i = 0; i < kFew; ++i) {
          sums[j * kFew + i] = hn::MulAdd(factors[i], values, sums[j * kFew + i]);
        }
      }
    };
    for (std::int64_t k = 0; k < whole; k += kLanes) {
      if (upcoming != nullptr) {
#pragma GCC unroll 4
        for (int j = 0; j < 3; ++j) __builtin_prefetch(upcoming + j * part.b.col_stride + k, 0, 2);
      }
      add(k, [&](const T* from) HWY_ATTR { return hn::LoadU(tag, from); });
    }
    if (rest > 0) add(whole, load_rest);

    HWY_ALIGN T totals[round_up(kMany * kFew, kLanes)];
    sum_lanes<kMany * kFew, kLanes>(sums, totals);
    const Product<T> out = part;
#pragma GCC unroll 8
    for (int j = 0; j < kMany; ++j) {
      if (left + j == out.n) break;
#pragma GCC unroll 4
      for (int i = 0; i < kFew; ++i) out.store(i, left + j, totals[j * kFew + i]);
    }
  }
}

template <class T>
HWY_INLINE void multiply_few(const Product<T>& part, const T* upcoming) {
  with_constant<kMostFew>(part.m, [&]<int kFew>() { multiply_rows<kFew>(part, upcoming); });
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
