#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ferry/array.hpp"

// Lossless forms of a layer's weights that take fewer bytes to read.
namespace ferry {

/// The narrowest of int8, int16 and int32 that holds all the weights. Floats keep their type.
DType narrowest_type(const Array& weights);

/// Calls `work<Stored>()` with the C++ type of `narrowest_type`, for a network that computes in
/// `T`.
template <class T, class Work>
constexpr decltype(auto) with_stored_type(DType stored, Work&& work) {
  if constexpr (std::integral<T>) {
    if (stored == DType::i8) return work.template operator()<std::int8_t>();
    if (stored == DType::i16) return work.template operator()<std::int16_t>();
  }
  return work.template operator()<T>();
}

/// The weights that are not zero, by rows.
struct SparseWeights {
  struct alignas(8) Entry {
    std::uint32_t column;
    std::uint32_t value;
  };

  std::vector<std::int64_t> row_starts;
  std::vector<Entry> entries;
};

/// Empty unless the weights are integers, and so few are set that this form is the faster one.
/// Floats stay dense, because a zero that meets an infinity must give a NaN.
std::optional<SparseWeights> sparse_weights(const Array& weights);

}  // namespace ferry
