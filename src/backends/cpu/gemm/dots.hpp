#pragma once

#include "runtime/calls.hpp"

namespace ferry::cpu {

/// `sums(i, j)` = row `i` of `few` times row `j` of `many`. In all three, columns are adjacent.
template <class T>
struct Dots {
  backend::Matrices<const T> few;
  backend::Matrices<const T> many;
  backend::Matrices<T> sums;
  std::int64_t few_rows;
  std::int64_t many_rows;
  std::int64_t depth;
};

/// Reads `many` once, in the order of memory.
void compute(const Dots<float>& dots);
void compute(const Dots<double>& dots);

}  // namespace ferry::cpu
