#pragma once

#include "backends/cuda/gemm/product.cuh"

// How the sums of the general kernel's threads become a tile of the result.
namespace ferry::cuda {

/// A kernel: its core, the stages of a crew's ring, the blocks that share a multiprocessor, and a
/// block's crews. Those lie along the block's y axis, and each sums a range of k of its own.
template <class CoreType, int kStageCount, int kResidentCount, int kCrewCount = 1>
struct Choice {
  using Core = CoreType;
  using Sum = typename Core::Sum;
  static constexpr int kStages = kStageCount;
  static constexpr int kResident = kResidentCount;
  static constexpr int kCrews = kCrewCount;
  static constexpr int kThreads = kCrews * Core::kThreads;
  /// What a thread has left once the crews' sums are added.
  static constexpr int kTotals = Core::kSums / kCrews;
  using Totals = Sum[kTotals];
  using CrewSums = Sum[kCrews > 1 ? Core::kSums : 1][kThreads];
  using ResultTile = Sum[Core::kRows][Core::kCols + 1];

  __device__ static int crew() { return kCrews > 1 ? threadIdx.y : 0; }
  __device__ static int thread() { return crew() * Core::kThreads + threadIdx.x; }
};

template <class Kernel>
__device__ void add_crews(const typename Kernel::Sum (&sums)[Kernel::Core::kSums],
                          typename Kernel::CrewSums& all, typename Kernel::Totals& totals) {
  if constexpr (Kernel::kCrews > 1) {
    __syncthreads();
#pragma unroll
    for (int i = 0; i < Kernel::Core::kSums; ++i) all[i][Kernel::thread()] = sums[i];
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < Kernel::kTotals; ++i) {
    const auto* of_crews = &all[Kernel::crew() * Kernel::kTotals + i][threadIdx.x];
    totals[i] = Kernel::kCrews > 1 ? *of_crews : sums[i];
#pragma unroll
    for (int crew = 1; crew < Kernel::kCrews; ++crew) {
      totals[i] += of_crews[crew * Kernel::Core::kThreads];
    }
  }
}

/// For blocks that share out k, which the grid's y axis counts.
struct Parts {
  void* sums;
  unsigned* counters;
};

/// Adds up the blocks' sums for this tile, in a fixed tree whose nodes each go on in the block that
/// arrives there last. True in the one block that ends with the total.
template <class Kernel>
__device__ bool add_partial_sums(const Parts& parts, typename Kernel::Totals& sums) {
  using Core = typename Kernel::Core;
  constexpr unsigned kTileSize = Core::kRows * Core::kCols;
  constexpr unsigned kBranches = 8;
  const unsigned first_part = blockIdx.x * gridDim.y;
  auto* partial =
      static_cast<typename Core::Sum*>(parts.sums) + first_part * kTileSize + Kernel::thread();
  unsigned* counters = parts.counters + first_part;
  unsigned own = blockIdx.y;
#pragma unroll 1
  for (unsigned spacing = 1; spacing < gridDim.y; spacing *= kBranches) {
#pragma unroll
    for (int i = 0; i < Kernel::kTotals; ++i) {
      partial[own * kTileSize + i * Kernel::kThreads] = sums[i];
      sums[i] = 0;
    }
    own -= own % (spacing * kBranches);
    const unsigned branches = min(kBranches, (gridDim.y - own + spacing - 1) / spacing);
    if (!arrives_last(counters + own / (spacing * kBranches), branches)) return false;
    counters += divide_up(gridDim.y, spacing * kBranches);
#pragma unroll(Kernel::kTotals <= 8 ? 4 : 1)
    for (unsigned branch = 0; branch < branches; ++branch) {
#pragma unroll
      for (int i = 0; i < Kernel::kTotals; ++i) {
        sums[i] += __ldcg(partial + (own + branch * spacing) * kTileSize + i * Kernel::kThreads);
      }
    }
  }
  return true;
}

/// Goes through shared memory, so that one small loop writes along the rows or the columns of `c`.
template <class Kernel, class T>
__device__ void store_tile(const Product<T>& product, std::int64_t top, std::int64_t left,
                           std::int64_t matrix, const typename Kernel::Totals& sums,
                           typename Kernel::ResultTile& tile) {
  using Core = typename Kernel::Core;
  using Sum = typename Core::Sum;
  __syncthreads();
#pragma unroll
  for (int i = 0; i < Kernel::kTotals; ++i) {
    const int2 place = Core::place(Kernel::crew() * Kernel::kTotals + i);
    tile[place.x][place.y] = sums[i];
  }
  __syncthreads();

  const bool by_rows = product.c.col_stride == 1;
  const int2 step =
      by_rows ? int2{Kernel::kThreads / Core::kCols, 0} : int2{0, Kernel::kThreads / Core::kRows};
  const int thread = Kernel::thread();
  int2 at = by_rows ? int2{thread / Core::kCols, thread % Core::kCols}
                    : int2{thread % Core::kRows, thread / Core::kRows};
  const int rows = static_cast<int>(min(product.m - top, std::int64_t{Core::kRows}));
  const int cols = static_cast<int>(min(product.n - left, std::int64_t{Core::kCols}));
  T* c = product.c.from(top + at.x, left + at.y, matrix).data;
  const T* addend = product.addend.from(top + at.x, left + at.y, matrix).data;
  const std::int64_t c_step = step.x * product.c.row_stride + step.y * product.c.col_stride;
  const std::int64_t addend_step =
      step.x * product.addend.row_stride + step.y * product.addend.col_stride;
  // A group's loads all come before its stores, which might otherwise be taken to change them.
  constexpr int kGroup = std::min(8, Kernel::kTotals);
#pragma unroll 1
  for (; at.x < rows && at.y < cols; at = {at.x + kGroup * step.x, at.y + kGroup * step.y}) {
    const auto is_inside = [&](int i) {
      return at.x + i * step.x < rows && at.y + i * step.y < cols;
    };
    T values[kGroup];
#pragma unroll
    for (int i = 0; i < kGroup; ++i, addend += addend_step) {
      const Sum old = product.beta != 0 && is_inside(i) ? *addend : 0;
      values[i] = static_cast<T>(product.alpha * tile[at.x + i * step.x][at.y + i * step.y] +
                                 product.beta * old);
    }
    activate_linear(values, product.activation, product.slope);
#pragma unroll
    for (int i = 0; i < kGroup; ++i, c += c_step) {
      if (is_inside(i)) *c = values[i];
    }
  }
}

}  // namespace ferry::cuda
