// A block takes a sweep, with its sums in shared memory. No sum occurs twice in a round, so plain
// additions with a barrier between rounds do what atomics would, in a fixed order.

#include "backends/cuda/spmv/kernels.cuh"

namespace ferry::cuda {
namespace {

using namespace packed;

constexpr int kThreads = 1024;
constexpr int kWarps = kThreads / kWarp;
static_assert(kWarps == kRoundSteps);
constexpr int kBatch = 4;

/// Keeps the compiler from putting a product off until it is added, which would hold its factors.
template <class T>
__device__ T computed(T value) {
  if constexpr (sizeof(T) == 4) {
    asm volatile("" : "+f"(value));
  } else {
    asm volatile("" : "+d"(value));
  }
  return value;
}

/// A warp has one step in each round. Those of `kBatch` rounds travel together, in three stages:
/// while one batch is added, the next one's x and values are on their way, and the words of a
/// third.
template <class T, class Reader>
__device__ void add_steps(const PackedProduct<T>& product, const Sweep& sweep, Reader values,
                          T* sums) {
  const int lane = threadIdx.x % kWarp;
  const int warp = threadIdx.x / kWarp;
  const std::int64_t first = std::int64_t{sweep.first_step} + warp;
  const Step* steps = settled(product.steps + first + lane % kBatch * kWarps);
  const std::uint32_t* words = settled(product.words + first * kWarp + lane);
  const T* x = settled(product.vectors.x + blockIdx.x % product.sides * product.vectors.x_stride);
  values.skip(warp);

  int columns = 0;
  unsigned loaded[kBatch];
  int unloaded = sweep.steps - warp;
  const auto load_words = [&] {
    if (lane % kBatch * kWarps < unloaded) columns = __ldg(&steps->column);
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      loaded[i] = i * kWarps < unloaded ? __ldcs(words + i * kThreads) : Sweep::kPadding;
    }
    unloaded -= kBatch * kWarps;
    steps += kBatch * kWarps;
    words += kBatch * kThreads;
  };
  unsigned gathered[kBatch];
  T inputs[kBatch] = {};
  typename Reader::Stored stored[kBatch] = {};
  const auto gather = [&] {
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const unsigned column = __shfl_sync(kAllLanes, columns, i) + (loaded[i] & 0xffff);
      gathered[i] = loaded[i];
      if (loaded[i] == Sweep::kPadding) continue;
      stored[i] = values.load(i * kWarps);
      inputs[i] = x[column];
    }
    values.skip(kBatch * kWarps);
  };
  load_words();
  await_earlier_kernel();
  gather();
  load_words();
#pragma unroll 1
  for (int left = sweep.steps; left > 0; left -= kBatch * kWarps) {
    unsigned targets[kBatch];
    T terms[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      targets[i] = gathered[i];
      terms[i] = computed(values.decode(stored[i]) * inputs[i]);
    }
    gather();
    load_words();
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      __syncthreads();
      if (targets[i] != Sweep::kPadding) sums[targets[i] >> 16] += terms[i];
    }
  }
}

/// A few lanes to each split row, or the whole warp if it is a long one.
template <class T>
__device__ void join_splits(const Split* splits, int count, T* sums) {
  constexpr int kSharers = 4;
  const int lane = threadIdx.x % kWarp;
  const auto add = [&](const Split& split, int first, int step) {
    T sum = 0;
#pragma unroll 4
    for (int i = first; i < split.further_sums; i += step) sum += sums[split.first_further_sum + i];
    return sum_over_lanes(sum, step);
  };
  for (int top = threadIdx.x / kWarp * (kWarp / kSharers); top < count;
       top += kThreads / kSharers) {
    const int own = top + lane / kSharers;
    const Split split = own < count ? splits[own] : Split{};
    const bool is_long = split.further_sums > kWarp;
    const bool leads = own < count && lane % kSharers == 0;
    T sum = add(is_long ? Split{} : split, lane % kSharers, kSharers);
    for (unsigned waiting = __ballot_sync(kAllLanes, is_long && leads); waiting != 0;
         waiting &= waiting - 1) {
      const int owner = __ffs(waiting) - 1;
      const T total = add(splits[top + owner / kSharers], lane, kWarp);
      if (lane == owner) sum = total;
    }
    if (leads) sums[split.row] += sum;
  }
}

/// The last piece of some rows to finish adds them all in order. True in that one.
template <class T>
__device__ bool add_pieces(const Sweeps& all, const Sweep& sweep, int sides, T* sums) {
  constexpr int kRows = 6;
  T* of_blocks = static_cast<T*>(all.piece_sums);
  for (int i = threadIdx.x; i < sweep.rows; i += kThreads) {
    of_blocks[std::int64_t{blockIdx.x} * all.most_sums + i] = sums[i];
  }
  const std::int64_t first = blockIdx.x - sweep.piece * sides;
  if (!arrives_last(all.counters + first, sweep.pieces)) return false;
  for (int top = threadIdx.x; top < sweep.rows; top += kRows * kThreads) {
    const T* next = of_blocks + first * all.most_sums + top;
    T totals[kRows] = {};
#pragma unroll 3
    for (int piece = 0; piece < sweep.pieces; ++piece, next += sides * all.most_sums) {
#pragma unroll
      for (int i = 0; i < kRows; ++i) {
        totals[i] += top + i * kThreads < sweep.rows ? __ldcg(next + i * kThreads) : 0;
      }
    }
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      if (top + i * kThreads < sweep.rows) sums[top + i * kThreads] = totals[i];
    }
  }
  return true;
}

template <class T>
__global__ __launch_bounds__(kThreads,
                             1) void multiply_each(const __grid_constant__ PackedProduct<T> product,
                                                   const __grid_constant__ Sweeps all) {
  extern __shared__ __align__(16) std::byte memory[];
  T* sums = reinterpret_cast<T*>(memory);
  const Sweep sweep = all.sweeps[blockIdx.x / product.sides];
  let_next_kernel_start();
  for (int i = threadIdx.x; i < sweep.sums; i += kThreads) sums[i] = 0;
  with_value_reader(product, blockIdx.x / product.sides, 1,
                    [&](auto values) { add_steps(product, sweep, values, sums); });
  __syncthreads();
  join_splits(all.splits + sweep.first_split, sweep.splits, sums);
  __syncthreads();
  if (all.have_pieces && !add_pieces(all, sweep, product.sides, sums)) return;
#pragma unroll 4
  for (int i = threadIdx.x; i < sweep.rows; i += kThreads) {
    product.vectors.store(sweep.first_row + i, sums[i], blockIdx.x % product.sides);
  }
}

}  // namespace

template <class T>
void multiply_sweeps(Stream& stream, const PackedProduct<T>& product, Sweeps all) {
  const std::int64_t count = std::int64_t{all.count} * product.sides;
  const int sum_bytes = all.most_sums * static_cast<int>(sizeof(T));
  const auto piece_sums = stream.scratch(all.have_pieces ? count * sum_bytes : 0);
  all.piece_sums = piece_sums.get();
  if (all.have_pieces) all.counters = stream.workspace().counters;
  stream.launch(multiply_each<T>,
                {.grid = blocks(count), .threads = kThreads, .shared_bytes = sum_bytes}, product,
                all);
}

template void multiply_sweeps(Stream&, const PackedProduct<float>&, Sweeps);
template void multiply_sweeps(Stream&, const PackedProduct<double>&, Sweeps);

}  // namespace ferry::cuda
