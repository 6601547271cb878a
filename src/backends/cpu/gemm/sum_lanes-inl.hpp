// Included once for each instruction set, which Highway's toggle tells apart.
#if defined(FERRY_SUM_LANES) == defined(HWY_TARGET_TOGGLE)
#ifdef FERRY_SUM_LANES
#undef FERRY_SUM_LANES
#else
#define FERRY_SUM_LANES
#endif

#include <hwy/highway.h>

#include <algorithm>

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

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
