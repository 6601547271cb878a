// Included once for each instruction set, which Highway's toggle tells apart.
#if defined(FERRY_ACROSS_LANES) == defined(HWY_TARGET_TOGGLE)
#ifdef FERRY_ACROSS_LANES
#undef FERRY_ACROSS_LANES
#else
#define FERRY_ACROSS_LANES
#endif

#include <hwy/highway.h>

#include <algorithm>

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Takes the lanes of `kCount` vectors as one pack, and deals it into `kPiles` piles that follow
/// one another. That transposes a matrix with rows of `kPiles`. Both are powers of two.
template <int kCount, int kPiles, class V>
HWY_INLINE void deal_lanes([[maybe_unused]] V* vectors) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (kCount > 1 && kPiles > 1) {
    const hn::DFromV<V> tag;
    V dealt[kCount];
#pragma GCC unroll 8
    for (int i = 0; i < kCount; i += 2) {
      dealt[i / 2] = hn::ConcatEven(tag, vectors[i + 1], vectors[i]);
      dealt[(kCount + i) / 2] = hn::ConcatOdd(tag, vectors[i + 1], vectors[i]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kCount; ++i) vectors[i] = dealt[i];
    deal_lanes<kCount, kPiles / 2>(vectors);
  }
#endif
}

/// Sums each run of `kSpread` lanes, and leaves the sums in order in the first vectors. Pairs of
/// vectors are folded into one, so a vector costs about three steps however long the runs are.
template <int kCount, int kSpread, class V>
HWY_INLINE void sum_lanes([[maybe_unused]] V* vectors) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (kSpread > 1) {
    const hn::DFromV<V> tag;
#pragma GCC unroll 32
    for (int i = 0; i < kCount; i += 2) {
      const V low = vectors[i];
      const V high = vectors[std::min(i + 1, kCount - 1)];
      vectors[i / 2] = hn::Add(hn::ConcatEven(tag, high, low), hn::ConcatOdd(tag, high, low));
    }
    sum_lanes<(kCount + 1) / 2, kSpread / 2>(vectors);
  }
#endif
}

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
