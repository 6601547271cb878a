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

template <class T>
using Tag = hn::ScalableTag<T>;

static_assert(HWY_TARGET >= HWY_AVX3, "this target would miss the tiles and masks of AVX-512");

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
  __builtin_prefetch(reinterpret_cast<const char*>(moved) + 2048);
}

/// Moves the ragged end of a row, from one lane to all, and touches no memory past it.
template <class T>
class FirstLanes {
 public:
  HWY_INLINE explicit FirstLanes(std::int64_t count) : count_(count) {
    // Spares Highway's test for a count past 255.
    if (count < 0 || count > kLanes) __builtin_unreachable();
    mask_ = hn::FirstN(Tag<T>{}, count);
  }

  /// The other lanes are zero.
  HWY_INLINE hn::Vec<Tag<T>> load(const T* from) const {
    if constexpr (kHasMasks) return hn::MaskedLoad(mask_, Tag<T>{}, from);
#if HWY_TARGET == HWY_AVX2
    // Its masks may let a fault through, which cannot happen within one page.
    constexpr std::uintptr_t kPage = 4096;
    if (HWY_LIKELY(reinterpret_cast<std::uintptr_t>(from) % kPage <=
                   kPage - sizeof(hn::Vec<Tag<T>>))) {
      return hn::MaskedLoad(mask_, Tag<T>{}, from);
    }
#endif
    return is_whole() ? hn::LoadU(Tag<T>{}, from) : load_by_halves(Tag<T>{}, from);
  }

  HWY_INLINE void store(hn::Vec<Tag<T>> value, T* to) const {
    if constexpr (kHasMasks) return hn::BlendedStore(value, mask_, Tag<T>{}, to);
    if (is_whole()) return hn::StoreU(value, Tag<T>{}, to);
    store_by_halves(Tag<T>{}, value, to);
  }

  [[nodiscard]] HWY_INLINE bool is_whole() const { return count_ == kLanes; }

  /// `to = alpha * sums + beta * to`, which is not read when `beta` is zero.
  HWY_INLINE void update(hn::Vec<Tag<T>> sums, T alpha, T beta, T* to) const {
    sums = hn::Mul(sums, hn::Set(Tag<T>{}, alpha));
    store(beta == 0 ? sums : hn::MulAdd(load(to), hn::Set(Tag<T>{}, beta), sums), to);
  }

 private:
  static constexpr std::int64_t kLanes = hn::MaxLanes(Tag<T>{});

  /// Each bit of the count stands for a piece of its size.
  template <class Part>
  HWY_INLINE hn::Vec<Part> load_by_halves(Part part, [[maybe_unused]] const T* from) const {
#if HWY_TARGET != HWY_SCALAR
    if constexpr (constexpr int kHalf = hn::MaxLanes(Part{}) / 2; kHalf > 0) {
      const hn::Half<Part> half;
      const auto rest = load_by_halves(half, from + (count_ & kHalf));
      return (count_ & kHalf) != 0 ? hn::Combine(part, rest, hn::LoadU(half, from))
                                   : hn::ZeroExtendVector(part, rest);
    }
#endif
    return hn::Zero(part);
  }

  template <class Part>
  HWY_INLINE void store_by_halves(Part /*part*/, [[maybe_unused]] hn::Vec<Part> value,
                                  [[maybe_unused]] T* to) const {
#if HWY_TARGET != HWY_SCALAR
    if constexpr (constexpr int kHalf = hn::MaxLanes(Part{}) / 2; kHalf > 0) {
      const hn::Half<Part> half;
      auto rest = hn::LowerHalf(half, value);
      if ((count_ & kHalf) != 0) {
        hn::StoreU(rest, half, to);
        rest = hn::UpperHalf(half, value);
      }
      store_by_halves(half, rest, to + (count_ & kHalf));
    }
#endif
  }

  std::int64_t count_;
  hn::Mask<Tag<T>> mask_;
};

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
