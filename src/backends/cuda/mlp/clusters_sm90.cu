// Each block of a cluster keeps a share of every layer's rows in shared memory, and writes the
// outputs that it computes into the shared memory of all.

#include <utility>

#include "backends/cuda/hopper.cuh"
#include "backends/cuda/mlp/chain.cuh"

namespace ferry::cuda {
namespace {

using namespace hopper;

constexpr int kBlocks = 8;
constexpr int kThreads = 512;

/// Where a layer's arrays lie in shared memory, in floats. The sample itself comes first.
struct Offsets {
  int weights;
  int biases;
  int outputs;
};

struct Job {
  Chain<float> chain;
  Offsets offsets[kChainLayers];
};

/// A block's outputs of one layer.
struct Share {
  int first;
  int count;

  constexpr Share(std::int64_t outputs, int block) {
    const int each = static_cast<int>(divide_up(outputs, kBlocks));
    first = block * each;
    count = std::clamp(static_cast<int>(outputs) - first, 0, each);
  }
};

constexpr int kLanesPerRow = 16;

/// By `kLanesPerRow` lanes.
__device__ float dot(const float* weights, const float* x, int count) {
  const int lane = threadIdx.x % kLanesPerRow;
  float sum = lane < count % 4 ? weights[count - 1 - lane] * x[count - 1 - lane] : 0;
#pragma unroll 4
  for (int i = lane; i < count / 4; i += kLanesPerRow) {
    const float4 a = reinterpret_cast<const float4*>(weights)[i];
    const float4 b = reinterpret_cast<const float4*>(x)[i];
    sum += (a.x * b.x + a.y * b.y) + (a.z * b.z + a.w * b.w);
  }
  return sum_over_lanes(sum, kLanesPerRow);
}

/// The grid's y axis shares out the samples.
__global__ __launch_bounds__(kThreads, 1) void run_samples(const __grid_constant__ Job job) {
  extern __shared__ __align__(16) float shared[];
  __shared__ Barrier loaded[kChainLayers];
  __shared__ Barrier computed[kChainLayers];
  static_assert(kThreads / kWarp >= kChainLayers);
  const Chain<float>& chain = job.chain;
  let_next_kernel_start();
  if (const int index = threadIdx.x / kWarp; index < chain.count) {
    const RowLayer<float>& layer = chain.layers[index];
    const Share share(layer.outputs, blockIdx.x);
    if (threadIdx.x % kWarp == 0) {
      const int bytes = share.count * layer.stride * sizeof(float);
      loaded[index].init(1);
      computed[index].init(1);
      publish_barriers();
      loaded[index].arrive_expecting(bytes);
      const float* rows = static_cast<const float*>(layer.weights) + share.first * layer.stride;
      if (bytes > 0) bulk_load(shared + job.offsets[index].weights, rows, bytes, loaded[index]);
    }
    for (int row = threadIdx.x % kWarp; row < share.count; row += kWarp) {
      shared[job.offsets[index].biases + row] = layer.bias[share.first + row];
    }
  }

  const int inputs = chain.layers[0].inputs;
  const int outputs = chain.last().outputs;
  unsigned parity = 0;
  for (std::int64_t sample = blockIdx.y; sample < chain.batch; sample += gridDim.y, parity ^= 1) {
    // No block may send to another that has not started, or that still reads its last sample.
    sync_cluster();
    await_earlier_kernel();
    float* x = shared;
    for (int i = threadIdx.x; i < inputs; i += kThreads) {
      x[i] = chain.x(sample, i);
    }
    if (threadIdx.x < chain.count) {
      computed[threadIdx.x].arrive_expecting(chain.layers[threadIdx.x].outputs * sizeof(float));
    }
    __syncthreads();
    for (int index = 0; index < chain.count; ++index) {
      const RowLayer<float>& layer = chain.layers[index];
      const Offsets& offsets = job.offsets[index];
      const Share share(layer.outputs, blockIdx.x);
      float* y = shared + offsets.outputs;
      loaded[index].wait(0);
      // Whole warps go round, for the sake of their shuffles.
      for (int row = threadIdx.x / kLanesPerRow; row / 2 * 2 < share.count;
           row += kThreads / kLanesPerRow) {
        const int read = min(row, share.count - 1);
        const float sum = dot(shared + offsets.weights + read * layer.stride, x, layer.inputs) +
                          shared[offsets.biases + read];
        const int block = threadIdx.x % kLanesPerRow;
        if (block < kBlocks && row == read) {
          send_to_block(block, y + share.first + row, activate(sum, layer.activation, layer.slope),
                        computed[index]);
        }
      }
      computed[index].wait(parity);
      if (layer.activation == Activation::softmax) {
        if (threadIdx.x < kWarp) softmax_row(y, layer.outputs);
        __syncthreads();
      }
      x = y;
    }
    for (int i = threadIdx.x; i < outputs && blockIdx.x == 0; i += kThreads) {
      chain.y(sample, i) = x[i];
    }
  }
}

}  // namespace

bool try_in_clusters(Stream& stream, const Chain<float>& chain) {
  // Not every multiprocessor can be part of a cluster of eight.
  const std::int64_t clusters =
      std::min<std::int64_t>(chain.batch, stream.gpu().multiprocessors / (kBlocks + 1));
  // A cluster takes its samples in turn. That beats a launch for each layer only if it spares more
  // launches than it takes turns.
  if (chain.batch > std::max<std::int64_t>(4, std::min(chain.count - 1, 3) * clusters))
    return false;
  // One sample through one layer needs no barrier, and many outputs are better shared by all
  // blocks.
  if (chain.count == 1 && chain.batch == 1 && chain.last().outputs >= 256) return false;
  Job job{chain, {}};
  std::int64_t floats = chain.layers[0].stride;
  const auto place = [&](std::int64_t count) {
    return static_cast<int>(std::exchange(floats, floats + round_up(count, 4)));
  };
  for (int index = 0; index < chain.count; ++index) {
    const RowLayer<float>& layer = chain.layers[index];
    const std::int64_t rows = divide_up(layer.outputs, kBlocks);
    job.offsets[index] = {place(rows * layer.stride), place(rows), place(layer.outputs)};
  }
  const std::int64_t bytes = floats * sizeof(float);
  if (bytes > stream.gpu().most_shared_bytes) return false;
  stream.launch(run_samples,
                {.grid = blocks(kBlocks, clusters),
                 .threads = kThreads,
                 .shared_bytes = static_cast<int>(bytes),
                 .cluster = kBlocks},
                job);
  return true;
}

}  // namespace ferry::cuda
