// Included once for each instruction set, which Highway's toggle tells apart.
#if defined(FERRY_FIRST_LANES) == defined(HWY_TARGET_TOGGLE)
#ifdef FERRY_FIRST_LANES
#undef FERRY_FIRST_LANES
#else
#define FERRY_FIRST_LANES
#endif

#include <hwy/highway.h>

#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Whether part of a vector moves as fast as a whole one.
inline constexpr bool kHasMasks = HWY_TARGET == HWY_AVX3;

/// For a loaded vector with two or three uses, at each of which GCC would load it again. Few are
/// aligned, so that takes longer than the arithmetic.
template <class V>
HWY_INLINE V in_register(V vector) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  asm("" : "+v"(vector.raw));
#endif
  return vector;
}

/// The processor does not foresee moves under a mask, so a run of those asks for what follows.
template <class T>
HWY_INLINE void fetch_ahead(const T* moved) {
  __builtin_prefetch(moved + 2048 / sizeof(T));
}

/// Moves the ragged end of a row, from one lane to all, and touches no memory past it.
template <class T>
class FirstLanes {
 public:
  using Tag = hn::ScalableTag<T>;

  HWY_INLINE explicit FirstLanes(std::int64_t count) : count_(count) {
    // Spares Highway's test for a count past 255.
    if (count < 0 || count > kLanes) __builtin_unreachable();
    mask_ = hn::FirstN(Tag{}, count);
  }

  /// The other lanes are zero.
  HWY_INLINE hn::Vec<Tag> load(const T* from) const {
    if constexpr (kHasMasks) return hn::MaskedLoad(mask_, Tag{}, from);
    if (count_ == kLanes) return hn::LoadU(Tag{}, from);
    HWY_ALIGN T lanes[kLanes] = {};
    copy(from, lanes);
    return hn::Load(Tag{}, lanes);
  }

  HWY_INLINE void store(hn::Vec<Tag> value, T* to) const {
    if constexpr (kHasMasks) return hn::BlendedStore(value, mask_, Tag{}, to);
    if (count_ == kLanes) return hn::StoreU(value, Tag{}, to);
    HWY_ALIGN T lanes[kLanes];
    hn::Store(value, Tag{}, lanes);
    copy(lanes, to);
  }

  /// `to = alpha * sums + beta * to`, which is not read when `beta` is zero.
  HWY_INLINE void update(hn::Vec<Tag> sums, T alpha, T beta, T* to) const {
    sums = hn::Mul(sums, hn::Set(Tag{}, alpha));
    store(beta == 0 ? sums : hn::MulAdd(load(to), hn::Set(Tag{}, beta), sums), to);
  }

 private:
  static constexpr std::int64_t kLanes = hn::MaxLanes(Tag{});

  /// In pieces of constant size, since a call would cost the caller its registers.
  HWY_INLINE void copy(const T* from, T* to) const {
#pragma GCC unroll 4
    for (std::int64_t piece = kLanes / 2; piece > 0; piece /= 2) {
      if ((count_ & piece) == 0) continue;
      const std::int64_t done = count_ & -(2 * piece);
      __builtin_memcpy(to + done, from + done, piece * sizeof(T));
    }
  }

  std::int64_t count_;
  hn::Mask<Tag> mask_;
};

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
