// Blocks are resident and take tiles of samples in turn. One thread streams the weights through a
// ring in shared memory. Each warpgroup carries 64 samples through all the layers: the sums that
// wgmma leaves in registers lie just where it wants the next layer's inputs.

#include "backends/cuda/fragment.cuh"
#include "backends/cuda/hopper.cuh"
#include "backends/cuda/mlp/unsplit.cuh"

namespace ferry::cuda {
namespace {

using namespace hopper;
using namespace split;

constexpr int kStepDepth = FusedLayers::kStepDepth;
/// A thread's inputs to one step: 16 of each of two samples, laid out like sums.
constexpr int kInputs = 32;

struct Job {
  FusedLayers::Layout layout;
  Matrices<const float> x;
  Matrices<float> y;
  std::int64_t batch;
  /// Steps of the first layer, and of all layers.
  int first_steps;
  int steps;
  /// Whether the samples can be read 16 bytes at a time.
  bool by_fours;
};

template <int kWidth>
struct Shape {
  static constexpr int kGroups = kWidth == 64 ? 3 : 2;
  static constexpr int kWarps = kGroups * kWarpgroup / kWarp;
  static constexpr int kRegisters = kWidth == 64 ? 160 : 232;
  static constexpr int kRows = 64 * kGroups;
  static constexpr int kSums = kWidth / 2;
  static constexpr int kHalfBytes = kWidth * kLineBytes;
  static constexpr int kStages = 512 / kWidth;

  struct alignas(1024) Shared {
    std::byte weights[kStages][2 * kHalfBytes];
    /// A single layer has no more tiles than this.
    float biases[FusedLayers::kMostLayers * kWidth];
    Fragment::Passing passing[kWarps];
    Barrier filled[kStages];
    Barrier emptied[kStages];
  };
};

/// One step's inputs as halves.
struct SplitInputs {
  std::uint32_t high[kInputs / 2];
  std::uint32_t low[kInputs / 2];
  /// What undoes the scaling of the two samples and of the weights.
  float scales[2];
  /// A bit for each sample of which this thread has a value that keeps too few bits.
  unsigned coarse = 0;

  /// Sets a bit of `unfit` for each sample that cannot be scaled.
  __device__ SplitInputs(const float* values, float weight_scale, unsigned& unfit) {
    float factors[2];
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      // Doubling the bits drops the sign, and taking one away sends zero to the far end.
      float largest = 0;
      unsigned below_smallest = ~0U;
#pragma unroll
      for (int i = 0; i < kInputs / 2; ++i) {
        const float value = values[i / 2 * 4 + 2 * row + i % 2];
        largest = fmaxf(largest, fabsf(value));
        below_smallest = min(below_smallest, 2 * __float_as_uint(value) - 1);
      }
      largest = fmaxf(largest, __shfl_xor_sync(kAllLanes, largest, 1));
      largest = fmaxf(largest, __shfl_xor_sync(kAllLanes, largest, 2));
      const int exponent = largest == 0 ? 0 : scale_exponent(__float_as_uint(largest));
      scales[row] = power_of_two(exponent) * weight_scale;
      factors[row] = power_of_two(-exponent);
      // Not as a product of floats: ptxas 13.0 takes the bits of one of two powers of two for zero.
      const float least = power_of_two(max(exponent + FusedLayers::kLeastExponent, -126));
      if (below_smallest < 2 * __float_as_uint(least) - 1) coarse |= 1U << row;
      if (scales[row] == 0 || fmaxf(scales[row], largest) == INFINITY) unfit |= 1U << row;
    }
#pragma unroll
    for (int i = 0; i < kInputs / 2; ++i) {
      const SplitPair pair =
          split_pair(values[2 * i] * factors[i % 2], values[2 * i + 1] * factors[i % 2]);
      high[i] = pair.high;
      low[i] = pair.low;
    }
  }
};

/// Reads one warp's 16 samples, a step at a time. Past the last sample, that one is read again.
class SampleReader {
 public:
  __device__ void start(const Job& job, std::int64_t top) {
    const int lane = threadIdx.x % kWarp;
    const auto sample = [&](std::int64_t row) {
      return job.x.data + min(row, job.batch - 1) * job.x.row_stride;
    };
    rows_[0] = sample(top + lane / 4) + 4 * (lane % 4);
    rows_[1] = sample(top + lane / 4 + 8) + 4 * (lane % 4);
    left_ = static_cast<int>(job.layout.layers[0].inputs) - 4 * (lane % 4);
    // The first step is fetched into the L2 cache at once, a line for each lane.
    prefetch_to_l2(sample(top + lane / 2) + min(lane % 2 * 32, left_ + 4 * (lane % 4) - 1));
  }

  __device__ void read(const Job& job, float (&inputs)[kInputs]) {
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      const float* x = rows_[row];
      const auto input = [&](int i) -> float& { return inputs[i / 2 * 4 + 2 * row + i % 2]; };
      if (job.by_fours) {
#pragma unroll
        for (int i = 0; i < 16; i += 4) {
          const float4 four =
              4 * i < left_ ? load_once(reinterpret_cast<const float4*>(x) + i) : float4{};
          input(i) = four.x;
          input(i + 1) = four.y;
          input(i + 2) = four.z;
          input(i + 3) = four.w;
        }
      } else {
#pragma unroll
        for (int i = 0; i < 16; ++i) {
          input(i) = i / 4 * 16 + i % 4 < left_ ? __ldg(x + i / 4 * 16 + i % 4) : 0;
        }
      }
      rows_[row] += kStepDepth;
    }
    left_ -= kStepDepth;
    // Later ones are fetched two steps ahead.
    const int ahead = kStepDepth + threadIdx.x % 2 * 32;
    if (ahead < left_) prefetch_to_l2((threadIdx.x % 4 < 2 ? rows_[0] : rows_[1]) + ahead);
  }

 private:
  const float* rows_[2];
  int left_;
};

/// One warp's 16 samples of each tile. The grid's x axis counts tiles of outputs, so that blocks
/// which read the same samples run together.
template <int kWidth>
class Carrier {
  using S = Shape<kWidth>;

 public:
  __device__ Carrier(const Job& job, typename S::Shared& shared, int warp)
      : job_(job), shared_(shared), warp_(warp), lane_(threadIdx.x % kWarp) {
    if (warp / 4 == S::kGroups - 1) pass_turn(1);
    aim_reader(blockIdx.y);
    reader_.read(job_, inputs_);
  }

  __device__ void run_tile(unsigned tile) {
    const FusedLayers::Layout& layout = job_.layout;
    const int left = blockIdx.x * kWidth;
    const float* biases = shared_.biases + left + 2 * (lane_ % 4);
    float totals[S::kSums];
    start_from_biases(biases, totals);
    unsigned unfit = 0;
    int layer = 0;
    int steps_left = job_.first_steps;
    bool starts_layer = false;
    float floor = 0;
#pragma unroll 1
    for (int step = 1; step <= job_.steps; ++step) {
      const SplitInputs inputs(inputs_, layout.weight_scales[layer], unfit);
      if (kWidth > kStepDepth && starts_layer) {
        take_inputs<S::kSums - kInputs>(totals, floor);
        start_from_biases(biases + layer * kWidth, totals);
      }
      // The inputs' registers are free again, and the next step's travel during the products.
      if (step == job_.first_steps) aim_reader(tile + gridDim.y);
      if (step < job_.first_steps || step == job_.steps) reader_.read(job_, inputs_);
      add_products(inputs, totals);
      if (__any_sync(kAllLanes, inputs.coarse != 0)) {
        unfit |= spoilt_samples(inputs, totals, layout.layers[layer].outputs - left);
      }
      starts_layer = --steps_left == 0;
      if (!starts_layer) continue;
      floor = layout.layers[layer].activation == Activation::relu ? 0 : -INFINITY;
      apply_unless_relu(layout.layers[layer], totals);
      if (step == job_.steps) break;
      steps_left = steps_of(++layer);
      take_inputs<0>(totals, floor);
      if (kWidth == kStepDepth) start_from_biases(biases + layer * kWidth, totals);
    }
#pragma unroll
    for (float& total : totals) total = at_least(total, floor);

    const std::int64_t top = first_sample(tile);
    const Fragment fragment(job_.batch - top, layout.layers[layout.count - 1].outputs - left);
    fragment.store(totals, shared_.passing[warp_], job_.y.from(top, left));
    const int samples = fragment.rows();
    const unsigned wanted = __reduce_or_sync(kAllLanes, (unfit % 2 | unfit / 2 << 8) << lane_ / 4) &
                            ((1U << samples) - 1);
    if (wanted == 0) return;
    run_unsplit<kWidth>(layout, job_.x.from(top, 0), job_.y.from(top, 0), samples, wanted, left);
    // Reading the next inputs again frees their registers for that call.
    aim_reader(tile + gridDim.y);
    reader_.read(job_, inputs_);
  }

 private:
  __device__ std::int64_t first_sample(unsigned tile) const {
    return std::int64_t{tile} * S::kRows + 16 * warp_;
  }

  __device__ void aim_reader(unsigned tile) { reader_.start(job_, first_sample(tile)); }

  __device__ int steps_of(int layer) const {
    return kWidth > kStepDepth && job_.layout.layers[layer].inputs > kStepDepth ? 2 : 1;
  }

  template <int kFirst>
  __device__ void take_inputs(const float (&totals)[S::kSums], float floor) {
#pragma unroll
    for (int i = 0; i < kInputs; ++i) inputs_[i] = at_least(totals[kFirst + i], floor);
  }

  __device__ static void start_from_biases(const float* biases, float (&totals)[S::kSums]) {
#pragma unroll
    for (int i = 0; i < S::kSums; i += 2) {
      const float2 pair = *reinterpret_cast<const float2*>(biases + i / 4 * 8);
      totals[i] = pair.x;
      totals[i + 1] = pair.y;
    }
  }

  __device__ void add_products(const SplitInputs& inputs, float (&totals)[S::kSums]) {
    shared_.filled[ring_.stage].wait(ring_.parity);
    // The shuffle shows the compiler that all lanes agree, so descriptors stay in uniform
    // registers.
    const std::uint64_t high =
        describe_lines(shared_.weights[__shfl_sync(kAllLanes, ring_.stage, 0)]);
    const std::uint64_t low = high + S::kHalfBytes / 16;
    // Outputs go in parts of 64, so that one is multiplied while the other is scaled.
    constexpr int kParts = kWidth / 64;
    constexpr int kPartSums = S::kSums / kParts;
    constexpr int kNextPart = S::kHalfBytes / kParts / 16;
    float sums[kParts][kPartSums];
    // Left alone, the warpgroups would all multiply at once and then all split at once.
    await_turn(1 + warp_ / 4);
    begin_products();
#pragma unroll
    for (int part = 0; part < kParts; ++part) {
#pragma unroll
      for (int k = 0; k < kStepDepth / 16; ++k) {
        wgmma(sums[part], inputs.high + 4 * k, low + part * kNextPart + k * kNextDepth, k > 0);
        wgmma(sums[part], inputs.low + 4 * k, high + part * kNextPart + k * kNextDepth, true);
      }
      commit_products();
    }
#pragma unroll
    for (int part = 0; part < kParts; ++part) {
      await_products<kParts - 1>();
      pin(sums[part]);
#pragma unroll
      for (int i = 0; i < kPartSums; ++i) sums[part][i] *= kLowWeight;
      pin(sums[part]);
      begin_products();
#pragma unroll
      for (int k = 0; k < kStepDepth / 16; ++k) {
        wgmma(sums[part], inputs.high + 4 * k, high + part * kNextPart + k * kNextDepth, true);
      }
      commit_products();
    }
    pass_turn(1 + (warp_ / 4 + 1) % S::kGroups);
#pragma unroll
    for (int part = 0; part < kParts; ++part) {
      if (part + 1 < kParts) await_products<1>();
      if (part + 1 == kParts) await_products<0>();
      pin(sums[part]);
      if (part + 1 == kParts && lane_ == 0) shared_.emptied[ring_.stage].arrive();
#pragma unroll
      for (int i = 0; i < kPartSums; ++i) {
        float& total = totals[part * kPartSums + i];
        total = fmaf(sums[part][i], inputs.scales[i / 2 % 2], total);
      }
    }
    ring_.advance();
  }

  /// A bit for each sample with a total so small that the bits lost from tiny inputs might show.
  __device__ unsigned spoilt_samples(const SplitInputs& inputs, const float (&totals)[S::kSums],
                                     int outputs) const {
    // Such an input's product is off by under 2^-20, and the total is to keep 19 bits.
    constexpr float kLeastTotal = kStepDepth * 0x1p-20F * 0x1p19F;
    unsigned coarse = inputs.coarse | __shfl_xor_sync(kAllLanes, inputs.coarse, 1);
    coarse |= __shfl_xor_sync(kAllLanes, coarse, 2);
    const int cols = outputs - 2 * (lane_ % 4);
    float least[2] = {INFINITY, INFINITY};
#pragma unroll
    for (int i = 0; i < S::kSums; ++i) {
      if (i / 4 * 8 + i % 2 < cols) least[i / 2 % 2] = fminf(least[i / 2 % 2], fabsf(totals[i]));
    }
    const auto is_small = [&](int row) { return least[row] < kLeastTotal * inputs.scales[row]; };
    return coarse & (is_small(0) + 2 * is_small(1));
  }

  const Job& job_;
  typename S::Shared& shared_;
  int warp_;
  int lane_;
  RingPosition<S::kStages> ring_;
  SampleReader reader_;
  float inputs_[kInputs];
};

template <int kWidth>
__global__ __launch_bounds__((Shape<kWidth>::kGroups + 1) * kWarpgroup,
                             1) void run_tiles(const __grid_constant__ Job job, unsigned tiles) {
  using S = Shape<kWidth>;
  extern __shared__ __align__(1024) std::byte memory[];
  auto& shared = *reinterpret_cast<typename S::Shared*>(memory);
  if (threadIdx.x < S::kStages) {
    shared.filled[threadIdx.x].init(1);
    shared.emptied[threadIdx.x].init(S::kWarps);
    publish_barriers();
  }
  for (int i = threadIdx.x; i < job.layout.tiles * job.layout.count * kWidth; i += blockDim.x) {
    shared.biases[i] = job.layout.biases[i];
  }
  __syncthreads();

  const int warp = __shfl_sync(kAllLanes, threadIdx.x / kWarp, 0);
  if (warp >= S::kWarps) {
    give_up_registers<32>();
    if (threadIdx.x != S::kWarps * kWarp) return;
    constexpr int kBytes = 2 * S::kHalfBytes;
    RingPosition<S::kStages> ring;
    for (unsigned tile = blockIdx.y; tile < tiles; tile += gridDim.y) {
      const std::byte* weights = job.layout.halves + std::int64_t{blockIdx.x} * job.steps * kBytes;
      for (int step = 0; step < job.steps; ++step, weights += kBytes, ring.advance()) {
        shared.emptied[ring.stage].wait(ring.parity ^ 1);
        shared.filled[ring.stage].arrive_expecting(kBytes);
        bulk_load(shared.weights[ring.stage], weights, kBytes, shared.filled[ring.stage]);
      }
    }
  } else {
    claim_registers<S::kRegisters>();
    await_earlier_kernel();
    let_next_kernel_start();
    Carrier<kWidth> carrier(job, shared, warp);
    for (unsigned tile = blockIdx.y; tile < tiles; tile += gridDim.y) carrier.run_tile(tile);
  }
}

template <int kWidth>
void launch_tiles(Stream& stream, const Job& job) {
  using S = Shape<kWidth>;
  const unsigned tiles = blocks(divide_up(job.batch, S::kRows)).x;
  stream.launch(
      run_tiles<kWidth>,
      {.grid = blocks(job.layout.tiles,
                      std::min<unsigned>(tiles, stream.gpu().multiprocessors / job.layout.tiles)),
       .threads = (S::kGroups + 1) * kWarpgroup,
       .shared_bytes = sizeof(typename S::Shared)},
      job, tiles);
}

}  // namespace

void FusedLayers::run(Stream& stream, Matrices<const float> x, Matrices<float> y,
                      std::int64_t batch) const {
  Job job{
      layout_,
      x,
      y,
      batch,
      static_cast<int>(divide_up(layout_.layers[0].inputs, kStepDepth)),
      0,
      (reinterpret_cast<std::intptr_t>(x.data) / 4 | x.row_stride | layout_.layers[0].inputs) % 4 ==
          0};
  for (int i = 0; i < layout_.count; ++i) {
    job.steps += static_cast<int>(divide_up(layout_.layers[i].inputs, kStepDepth));
  }
  (layout_.width == 64 ? launch_tiles<64> : launch_tiles<128>)(stream, job);
}

}  // namespace ferry::cuda
