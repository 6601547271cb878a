#pragma once

#include "backends/cuda/gemm/product.cuh"
#include "backends/cuda/hopper.cuh"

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
  /// Parts of k that one block adds up.
  static constexpr int kBranches = kTotals <= 8 ? 16 : 8;
  /// The FMA kernels have no registers to spare for `add_partner`.
  static constexpr bool kCanPair = std::same_as<Sum, double>;
  using Totals = Sum[kTotals];
  using ResultTiles = Sum[kCrews][Core::kRows][Core::kCols + 1];

  __device__ static int crew() { return kCrews > 1 ? threadIdx.y : 0; }
  __device__ static int thread() { return crew() * Core::kThreads + threadIdx.x; }
};

/// Where in a tile a thread's totals lie, so that neighbouring threads write neighbours in `c`.
template <class Kernel>
struct Share {
  __device__ explicit Share(bool by_rows) {
    constexpr int kRows = Kernel::Core::kRows;
    constexpr int kCols = Kernel::Core::kCols;
    const unsigned thread = Kernel::thread();
    first = by_rows ? make_int2(thread / kCols, thread % kCols)
                    : make_int2(thread % kRows, thread / kRows);
    step = by_rows ? int2{Kernel::kThreads / kCols, 0} : int2{0, Kernel::kThreads / kRows};
  }

  /// How many of them lie within so many rows and columns, if there were no end to them.
  __device__ int count_inside(int rows, int cols) const {
    if (first.x >= rows || first.y >= cols) return 0;
    return step.y == 0 ? (rows - 1U - first.x) / (Kernel::kThreads / Kernel::Core::kCols) + 1
                       : (cols - 1U - first.y) / (Kernel::kThreads / Kernel::Core::kRows) + 1;
  }

  int2 first;
  int2 step;
};

/// Adds the crews' sums for a thread's share: to `totals` if `kAdds`, and otherwise in their place.
template <bool kAdds, class Kernel>
__device__ void read_share(const typename Kernel::ResultTiles& tiles, const Share<Kernel>& share,
                           typename Kernel::Totals& totals) {
  constexpr int kLine = Kernel::Core::kCols + 1;
  const auto* next = &tiles[0][share.first.x][share.first.y];
#pragma unroll
  for (int i = 0; i < Kernel::kTotals; ++i, next += share.step.x * kLine + share.step.y) {
    totals[i] = kAdds ? totals[i] + *next : *next;
#pragma unroll
    for (int crew = 1; crew < Kernel::kCrews; ++crew) {
      totals[i] += next[crew * Kernel::Core::kRows * kLine];
    }
  }
}

/// Passes the sums through shared memory to the threads whose share they are, and adds the crews'.
template <class Kernel>
__device__ void gather_totals(const typename Kernel::Sum (&sums)[Kernel::Core::kSums],
                              const Share<Kernel>& share, typename Kernel::ResultTiles& tiles,
                              typename Kernel::Totals& totals) {
  __syncthreads();
#pragma unroll
  for (int i = 0; i < Kernel::Core::kSums; ++i) {
    const int2 place = Kernel::Core::place(i);
    tiles[Kernel::crew()][place.x][place.y] = sums[i];
  }
  __syncthreads();
  read_share<false>(tiles, share, totals);
}

/// For two blocks that share out k as a cluster. Each takes every other warp's share, and reads the
/// rest of it from its partner's shared memory. True in the warps that end with a total.
template <class Kernel>
__device__ bool add_partner(const typename Kernel::ResultTiles& tiles, const Share<Kernel>& share,
                            typename Kernel::Totals& totals) {
  const bool is_own = Kernel::thread() / kWarp % 2 == blockIdx.y;
#if __CUDA_ARCH__ >= 900
  using Tiles = const typename Kernel::ResultTiles;
  hopper::sync_cluster_shared();
  if (is_own) {
    read_share<true>(*static_cast<Tiles*>(__cluster_map_shared_rank(&tiles, 1 - blockIdx.y)), share,
                     totals);
  }
  // A block's shared memory ends with it.
  hopper::sync_cluster_shared();
#endif
  return is_own;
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
  constexpr unsigned kBranches = Kernel::kBranches;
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

template <class Kernel, class T>
__device__ void store_totals(const Product<T>& product, std::int64_t top, std::int64_t left,
                             std::int64_t matrix, const Share<Kernel>& share,
                             const typename Kernel::Totals& totals) {
  using Core = typename Kernel::Core;
  using Sum = typename Core::Sum;
  const int count =
      share.count_inside(static_cast<int>(min(product.m - top, std::int64_t{Core::kRows})),
                         static_cast<int>(min(product.n - left, std::int64_t{Core::kCols})));
  if (count == 0) return;
  const auto step_in = [&](const auto& matrices) {
    return share.step.x * matrices.row_stride + share.step.y * matrices.col_stride;
  };
  T* c = product.c.from(top + share.first.x, left + share.first.y, matrix).data;
  const T* addend = product.addend.from(top + share.first.x, left + share.first.y, matrix).data;
  const Sum alpha = product.alpha;
  const Sum beta = product.beta;
  // A bias is the same for the whole share.
  const bool addend_varies = product.beta != 0 && step_in(product.addend) != 0;
  const Sum bias = product.beta != 0 && !addend_varies ? beta * *addend : 0;
  // A group's loads all come before its stores, which might otherwise be taken to change them.
  constexpr int kGroup = std::min(8, Kernel::kTotals);
#pragma unroll
  for (int done = 0; done < Kernel::kTotals; done += kGroup) {
    if (done >= count) break;
    Sum added[kGroup];
#pragma unroll
    for (Sum& each : added) each = bias;
    if (addend_varies) {
#pragma unroll
      for (int i = 0; i < kGroup; ++i, addend += step_in(product.addend)) {
        added[i] = beta * (done + i < count ? *addend : 0);
      }
    }
    T values[kGroup];
#pragma unroll
    for (int i = 0; i < kGroup; ++i)
      values[i] = static_cast<T>(alpha * totals[done + i] + added[i]);
    activate_linear(values, product.activation, product.slope);
#pragma unroll
    for (int i = 0; i < kGroup; ++i, c += step_in(product.c)) {
      if (done + i < count) *c = values[i];
    }
  }
}

}  // namespace ferry::cuda
