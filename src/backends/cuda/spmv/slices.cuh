#pragma once

#include "backends/cuda/spmv/kernels.cuh"

// A warp takes a slice. With several right-hand sides, neighbouring warps take the same one.
namespace ferry::cuda {

using namespace packed;

/// A block has this many warps, or one for each of up to eight right-hand sides.
inline constexpr int kBlockWarps = 4;
inline constexpr int kThreads = 8 * kWarp;

/// `kBatch` steps are loaded before any is used. Without a type of `Offset`, they are diagonals.
template <Cell kCell, class Offset, int kBatch, bool kIsEager, class T, class Reader>
__device__ void add_steps(const PackedProduct<T>& product, const Slice& slice, Reader values,
                          const T* x, T (&sums)[width_of(kCell)]) {
  constexpr int kWidth = width_of(kCell);
  constexpr int kParts = parts_of(kCell);
  constexpr bool kIsDiagonal = std::is_void_v<Offset>;
  using Loaded = std::conditional_t<kIsDiagonal, unsigned, Offset>;
  const int lane = threadIdx.x;
  const unsigned own_bit = 1U << lane;
  const auto* steps = reinterpret_cast<const uint2*>(product.steps + slice.first_step);
  const Loaded* offsets = reinterpret_cast<const Loaded*>(product.words + slice.first_word +
                                                          (slice.lists_rows ? slice.rows : 0)) +
                          lane;
  x = settled(kIsDiagonal ? x + lane : x);
  const auto add_batch = [&]<int kCount>() {
    uint2 heads[kCount];
    typename Reader::Stored stored[kCount][kParts];
    T factors[kCount][kWidth];
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      heads[i] = __ldg(steps + i);
      if (!kIsDiagonal) heads[i].x += __ldcs(offsets + i * kWarp);
#pragma unroll
      for (int part = 0; part < kParts; ++part) stored[i][part] = values.load(i * kParts + part);
    }
    if (kIsEager) await_earlier_kernel();
#pragma unroll
    for (int i = 0; i < kCount * kWidth; ++i) {
      const uint2 head = heads[i / kWidth];
      const T* element = x + std::size_t{head.x} * numbers_of(kCell);
      factors[i / kWidth][i % kWidth] = (head.y & own_bit) != 0 ? element[i % kWidth] : 0;
    }
#pragma unroll
    for (int i = 0; i < kCount * kWidth * kWidth; ++i) {
      const int step = i / (kWidth * kWidth);
      const Term term = term_of(kCell, i % (kWidth * kWidth));
      const T value = values.decode(stored[step][term.part]);
      if ((heads[step].y & own_bit) != 0) {
        sums[term.row] += (term.is_negated ? -value : value) * factors[step][term.column];
      }
    }
  };
  int left = slice.steps;
#pragma unroll 1
  for (; left >= kBatch; left -= kBatch) {
    add_batch.template operator()<kBatch>();
    steps += kBatch;
    offsets += kBatch * kWarp;
    values.skip(kBatch * kParts);
  }
  if (left > 0) with_constant<kBatch - 1>(left, add_batch);
}

/// The last piece of a row to finish adds them all in order, so the result never depends on which
/// that is. True in that one.
template <class T, int kWidth>
__device__ bool add_pieces(const Slices& all, const Slice& slice, unsigned side,
                           T (&sums)[kWidth]) {
  const int lane = threadIdx.x;
  const unsigned first = side * all.pieces + slice.first_piece;
  T* of_pieces = static_cast<T*>(all.workspace.scratch) + first * kWidth;
  bool is_last = false;
  if (lane == 0) {
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      of_pieces[(slice.piece - slice.first_piece) * kWidth + i] = sums[i];
    }
    is_last = counts_last(all.workspace.counters + first, slice.pieces);
  }
  if (!__any_sync(kAllLanes, is_last)) return false;
  __syncwarp();
#pragma unroll
  for (int i = 0; i < kWidth; ++i) {
    T sum = 0;
#pragma unroll 4
    for (int piece = lane; piece < slice.pieces; piece += kWarp) {
      sum += __ldcg(of_pieces + piece * kWidth + i);
    }
    sums[i] = sum_over_lanes(sum);
  }
  return true;
}

/// If `kIsEager`, the first steps are loaded while the kernel before is still running. That
/// shortens a small product, and slows a large one.
template <Cell kCell, bool kIsEager, class T>
__device__ void multiply_slice(const PackedProduct<T>& product, const Slices& all, unsigned index) {
  constexpr int kBatch = kCell == Cell::real ? 4 : 2;
  const unsigned side = threadIdx.y;
  const int lane = threadIdx.x;
  Slice slice = load_slice(all.slices + index);
  const T* x = product.vectors.x + side * product.vectors.x_stride;
  T sums[width_of(kCell)] = {};
  with_value_reader(product, index, parts_of(kCell), [&](auto values) {
    if (!kIsEager || slice.steps == 0) await_earlier_kernel();
    if constexpr (kCell == Cell::real) {
      if (slice.offset_bytes == 0)
        return add_steps<kCell, void, kBatch, kIsEager>(product, slice, values, x, sums);
      if (slice.offset_bytes == 1)
        return add_steps<kCell, std::uint8_t, kBatch, kIsEager>(product, slice, values, x, sums);
    }
    if (slice.offset_bytes == 2)
      return add_steps<kCell, std::uint16_t, kBatch, kIsEager>(product, slice, values, x, sums);
    add_steps<kCell, std::uint32_t, kBatch, kIsEager>(product, slice, values, x, sums);
  });
  // Loading it again takes fewer registers than keeping it.
  slice = load_slice(settled(all.slices) + index);
  int own = lane;
  if (slice.spread > 0) {
#pragma unroll
    for (T& sum : sums) sum = sum_over_lanes(sum, 1 << slice.spread);
    if (slice.pieces > 0 && !add_pieces(all, slice, side, sums)) return;
    own = lane >> slice.spread;
    if (own << slice.spread != lane) return;
  }
  if (own >= slice.rows) return;
  const std::size_t row = slice.lists_rows ? __ldg(product.words + slice.first_word + own)
                                           : slice.first_row + own * side_of(kCell);
#pragma unroll
  for (int i = 0; i < width_of(kCell); ++i) {
    product.vectors.store(row * numbers_of(kCell) + i, sums[i], side);
  }
}

/// Blocks of about `warps` warps, for each right-hand side of each of `tasks` tasks.
inline Launch warp_to_a_task(std::int64_t tasks, int sides, int warps) {
  const int per_block = std::max(1, warps / sides);
  return {blocks(divide_up(tasks, per_block)), dim3(kWarp, sides, per_block)};
}

}  // namespace ferry::cuda
