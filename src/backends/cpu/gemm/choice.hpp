#pragma once

#include "backends/cpu/gemm/product.hpp"

namespace ferry::cpu {

/// What a term costs in a tile that is one vector wide, where it takes a load of its own.
inline constexpr double kStepsOfNarrowTerm = 1.6;

/// The time that `multiply_by_dots` takes, in multiply-adds of whole vectors. Infinite for a
/// product that it cannot take.
template <class T>
double steps_of_dots(std::int64_t m, std::int64_t n, std::int64_t k);

struct Choice {
  /// Its steps include moving the data.
  Way way;
  /// Whether that is for the transposed product.
  bool is_turned = false;
};

/// What suits every product of a stack.
template <class T>
Choice choose(const Product<T>& product);

}  // namespace ferry::cpu
