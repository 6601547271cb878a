#pragma once

#include "backends/cuda/kernel.cuh"

namespace ferry::cuda {

/// Neighbours in memory that one instruction loads or stores.
template <class T, int kSize>
struct alignas(kSize * sizeof(T)) Piece {
  T values[kSize];
};

/// The size of the widest piece.
template <class T>
inline constexpr int kWide = 16 / sizeof(T);

/// Whether lines of this length, so far apart, fall into aligned pieces of that size.
template <class T>
bool has_wide_pieces(const Matrices<T>& matrices, std::int64_t stride, std::int64_t length) {
  return reinterpret_cast<std::uintptr_t>(matrices.data) % 16 == 0 &&
         (matrices.batch_stride | stride | length) % kWide<T> == 0;
}

}  // namespace ferry::cuda
