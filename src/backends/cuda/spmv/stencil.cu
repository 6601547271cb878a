// A warp takes a tile of a constant stencil, with a row of each of its slices in every lane. All
// that it needs besides x arrives in one round of loads.

#include "backends/cuda/spmv/slices.cuh"

namespace ferry::cuda {
namespace {

constexpr int kSlices = Tile::kMostSlices;
/// Diagonals whose elements of x are loaded before any is used.
constexpr int kBatch = 2;

template <class T>
__device__ void multiply_tile(const PackedProduct<T>& product, const StoredStencil& stencil,
                              unsigned index) {
  const unsigned lane = threadIdx.x;
  const std::uint32_t* record = stencil.tiles + std::size_t{index} * stencil.tile_words;
  const auto [first_row, slices, diagonals, unused] = __ldg(reinterpret_cast<const int4*>(record));
  const auto* columns = reinterpret_cast<const int*>(record + Tile::kWords);
  const auto* values = reinterpret_cast<const T*>(columns + stencil.diagonals);
  const auto* masks = reinterpret_cast<const unsigned*>(values + stencil.diagonals) + lane;
  const int own_column = __ldg(columns + min(lane, stencil.diagonals - 1));
  const T own_value = __ldg(values + min(lane, stencil.diagonals - 1));
  unsigned next_mask = __ldg(masks);
  const T* x = settled(product.vectors.x + threadIdx.y * product.vectors.x_stride + lane);
  T sums[kSlices] = {};
  await_earlier_kernel();
  unsigned mask = 0;
#pragma unroll 1
  for (int first = 0; first < diagonals; first += kBatch) {
    mask >>= kBatch * kSlices;
    if (first % Tile::kWordDiagonals == 0) {
      mask = next_mask;
      masks += kWarp;
      if (first + Tile::kWordDiagonals < diagonals) next_mask = __ldg(masks);
    }
    T factors[kBatch][kSlices];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const T* from = settled(x + __shfl_sync(kAllLanes, own_column, first + i));
#pragma unroll
      for (int slice = 0; slice < kSlices; ++slice) {
        factors[i][slice] = (mask >> (i * kSlices + slice) & 1) != 0 ? from[slice * kWarp] : 0;
      }
    }
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const T value = __shfl_sync(kAllLanes, own_value, first + i);
#pragma unroll
      for (int slice = 0; slice < kSlices; ++slice) sums[slice] += value * factors[i][slice];
    }
  }
  Vectors<T> vectors = product.vectors;
  vectors.y += threadIdx.y * vectors.y_stride + first_row + lane;
  const auto store = [&, count = slices] {
#pragma unroll
    for (int slice = 0; slice < kSlices; ++slice) {
      if (slice < count) vectors.store(slice * kWarp, sums[slice]);
    }
  };
  // Each copy is compiled knowing whether y is read.
  if (vectors.beta == 0) return store();
  store();
}

/// The first warps take the slices that are in no tile, as they take longest.
template <class T>
__global__ __launch_bounds__(kThreads, 4) void multiply_tiles(
    const __grid_constant__ PackedProduct<T> product, const __grid_constant__ Slices all,
    const StoredStencil* __restrict__ stored) {
  let_next_kernel_start();
  const StoredStencil stencil = *stored;
  const unsigned own = blockIdx.x * blockDim.z + same_in_warp(threadIdx.z);
  const unsigned warps = gridDim.x * blockDim.z;
  // A captured graph may have fewer warps than new values have tasks.
  const unsigned skipped = min(stencil.other_count, warps);
  const unsigned first_tile = own >= skipped ? own - skipped : own + warps - skipped;
#pragma unroll 1
  for (unsigned i = first_tile; i < stencil.tile_count; i += warps) {
    multiply_tile(product, stencil, i);
  }
#pragma unroll 1
  for (unsigned i = own; i < settled(stored)->other_count; i += warps) {
    const std::uint32_t* others = stored->others;
    multiply_slice<Cell::real, false>(product, all, others == nullptr ? i : __ldg(others + i));
  }
}

}  // namespace

template <class T>
void multiply_stencil(Stream& stream, const PackedProduct<T>& product, Slices all,
                      const StoredStencil* stencil, std::int64_t tasks) {
  if (all.pieces > 0) all.workspace = stream.workspace();
  stream.launch(multiply_tiles<T>, warp_to_a_task(tasks, product.sides, kBlockWarps), product, all,
                stencil);
}

template void multiply_stencil(Stream&, const PackedProduct<float>&, Slices, const StoredStencil*,
                               std::int64_t);
template void multiply_stencil(Stream&, const PackedProduct<double>&, Slices, const StoredStencil*,
                               std::int64_t);

}  // namespace ferry::cuda
