#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>

namespace ferry {

/// SplitMix64. The standard distributions differ between libraries, and inputs must not.
class Random {
 public:
  /// Each `stream` of a seed is a sequence of its own, so that threads can fill pieces.
  explicit Random(std::uint64_t seed, std::uint64_t stream = 0) : state_(mix(mix(seed) + stream)) {}

  std::uint64_t bits() { return mix(state_ += 0x9e3779b97f4a7c15U); }
  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(bits() % limit); }

  /// A float in [-1, 1), or any value of an integer type.
  template <class T>
  T next() {
    if constexpr (std::floating_point<T>) {
      // The cap keeps rounding from reaching one.
      constexpr std::int64_t kTop = std::numeric_limits<std::int64_t>::max() - (1LL << 39);
      return static_cast<T>(std::min(static_cast<std::int64_t>(bits()), kTop)) * T{0x1p-63};
    } else {
      return static_cast<T>(bits());
    }
  }

 private:
  static std::uint64_t mix(std::uint64_t value) {
    value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9U;
    value = (value ^ (value >> 27)) * 0x94d049bb133111ebU;
    return value ^ (value >> 31);
  }

  std::uint64_t state_;
};

}  // namespace ferry
