#include "workloads/mlp/packing.hpp"

#include <algorithm>
#include <utility>

namespace ferry {

DType narrowest_type(const Array& weights) {
  if (weights.dtype != DType::i32) return weights.dtype;
  // A value's complement needs as many bits as it does, so this gathers the widest of them.
  std::int32_t bits = 0;
  for (const std::int32_t weight : weights.values<std::int32_t>()) bits |= weight ^ (weight >> 31);
  if (std::in_range<std::int8_t>(bits)) return DType::i8;
  return std::in_range<std::int16_t>(bits) ? DType::i16 : DType::i32;
}

std::optional<SparseWeights> sparse_weights(const Array& weights) {
  // An entry takes 8 bytes and a gather, where a dense weight may take 1 byte of a vector.
  constexpr std::int64_t kZerosPerEntry = 32;
  if (weights.dtype != DType::i32 || !std::in_range<std::uint32_t>(weights.shape[1])) return {};
  const std::int64_t entries =
      weights.size() - std::ranges::count(weights.values<std::int32_t>(), 0);
  if (entries * kZerosPerEntry > weights.size()) return {};

  SparseWeights sparse{.row_starts = {0}, .entries = {}};
  sparse.entries.reserve(entries);
  const auto* weight = weights.as<std::uint32_t>();
  for (std::int64_t row = 0; row < weights.shape[0]; ++row) {
    for (std::uint32_t column = 0; column < weights.shape[1]; ++column, ++weight) {
      if (*weight != 0) sparse.entries.push_back({column, *weight});
    }
    sparse.row_starts.push_back(std::ssize(sparse.entries));
  }
  return sparse;
}

}  // namespace ferry
