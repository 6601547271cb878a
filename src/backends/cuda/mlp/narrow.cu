// A thread carries one sample through all the layers in registers. The weights lie in shared
// memory, where all lanes read the same ones.

#include "backends/cuda/mlp/chain.cuh"

namespace ferry::cuda {
namespace {

constexpr int kThreads = 128;
/// Two layers of values then take 64 registers.
constexpr int kWidestBytes = 128;
/// Inputs and outputs are counted in runs of this many, which each cost one branch.
constexpr int kRun = 4;

/// A layer by runs of outputs, with zeros past its ends.
template <class T, int kWidth>
struct SharedLayer {
  struct alignas(16) Run {
    T values[kRun];
  };

  Run biases[kWidth / kRun];
  Run weights[kWidth / kRun][kWidth];
};

template <class T, int kWidth>
__device__ void share_layer(const RowLayer<T>& layer, SharedLayer<T, kWidth>& shared) {
#pragma unroll
  for (unsigned done = 0; done < kWidth * kWidth; done += kThreads) {
    const unsigned i = done + threadIdx.x;
    if (i >= kWidth * kWidth) break;
    const unsigned unit = i / kWidth;
    const unsigned input = i % kWidth;
    const bool is_inside = unit < layer.outputs && input < layer.inputs;
    shared.weights[unit / kRun][input].values[unit % kRun] =
        is_inside ? static_cast<const T*>(layer.weights)[unit * layer.stride + input] : 0;
    if (input == 0)
      shared.biases[unit / kRun].values[unit % kRun] = is_inside ? layer.bias[unit] : 0;
  }
}

/// Out of line, since the callers are unrolled.
template <class T>
__device__ __noinline__ T activate_smoothly(T value, Activation::Kind kind) {
  return activate(value, kind, T{0});
}

/// Replaces `values` by the layer's first `kept` outputs, and zeros.
template <class T, int kWidth>
__device__ void run_layer(const RowLayer<T>& layer, const SharedLayer<T, kWidth>& shared, int kept,
                          T (&values)[kWidth]) {
  const int inputs = static_cast<int>(layer.inputs);
  T outputs[kWidth] = {};
#pragma unroll
  for (int run = 0; run < kWidth / kRun; ++run) {
    if (run * kRun >= kept) break;
    auto [sums] = shared.biases[run];
#pragma unroll
    for (int input = 0; input < kWidth; ++input) {
      if (input % (2 * kRun) == 0 && input >= inputs) break;
      const auto [weights] = shared.weights[run][input];
#pragma unroll
      for (int i = 0; i < kRun; ++i) sums[i] += weights[i] * values[input];
    }
    activate_linear(sums, layer.activation, layer.slope);
    if (!is_piecewise_linear(layer.activation)) {
#pragma unroll
      for (T& sum : sums) sum = activate_smoothly(sum, layer.activation);
    }
    // An infinity times a zero of the padding must not reach the next layer.
#pragma unroll
    for (int i = 0; i < kRun; ++i) outputs[run * kRun + i] = run * kRun + i < kept ? sums[i] : 0;
  }
#pragma unroll
  for (int i = 0; i < kWidth; ++i) values[i] = outputs[i];
}

/// A warp's samples are adjacent in `x` and `y`, and pass through shared memory in that order. One
/// value of padding after every 32 keeps rows of most lengths from sharing banks.
template <class T, int kWidth>
using Passing = T[kThreads / kWarp][(kWarp + 1) * kWidth];

template <class T, int kWidth>
__global__ __launch_bounds__(kThreads) void run_samples(const __grid_constant__ Chain<T> chain) {
  extern __shared__ __align__(16) std::byte memory[];
  auto& passing = *reinterpret_cast<Passing<T, kWidth>*>(memory);
  auto* layers = reinterpret_cast<SharedLayer<T, kWidth>*>(memory + sizeof passing);
  for (int i = 0; i < chain.count; ++i) share_layer(chain.layers[i], layers[i]);
  __syncthreads();
  await_earlier_kernel();
  const int lane = threadIdx.x % kWarp;
  const int inputs = static_cast<int>(chain.layers[0].inputs);
  const int outputs = static_cast<int>(chain.last().outputs);
  const auto passed = [&](unsigned at) -> T& {
    return passing[threadIdx.x / kWarp][at + at / kWarp];
  };
  for (std::int64_t top = std::int64_t{blockIdx.x} * kThreads + threadIdx.x - lane;
       top < chain.batch; top += std::int64_t{gridDim.x} * kThreads) {
    const int samples = static_cast<int>(min(chain.batch - top, std::int64_t{kWarp}));
    const T* x = chain.x.data + top * inputs + lane;
    T values[kWidth];
#pragma unroll
    for (int i = 0; i < kWidth; ++i)
      values[i] = i * kWarp + lane < samples * inputs ? x[i * kWarp] : 0;
    __syncwarp();
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      if (i < inputs) passed(i * kWarp + lane) = values[i];
    }
    __syncwarp();
#pragma unroll
    for (int i = 0; i < kWidth; ++i) values[i] = i < inputs ? passed(lane * inputs + i) : 0;
#pragma unroll 1
    for (int i = 0; i < chain.count; ++i) {
      const int kept =
          i + 1 == chain.count ? outputs : static_cast<int>(chain.layers[i + 1].inputs);
      run_layer(chain.layers[i], layers[i], kept, values);
    }
    __syncwarp();
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      if (i < outputs) passed(lane * outputs + i) = values[i];
    }
    __syncwarp();
    T* y = chain.y.data + top * outputs;
    for (int at = lane; at < samples * outputs; at += kWarp) y[at] = passed(at);
  }
}

template <int kWidth, class T>
void launch_samples(Stream& stream, const Chain<T>& chain) {
  const std::int64_t resident = (kWidth > 8 ? 4 : 12) * stream.gpu().multiprocessors;
  stream.launch(run_samples<T, kWidth>,
                {.grid = blocks(std::min(resident, divide_up(chain.batch, kThreads))),
                 .threads = kThreads,
                 .shared_bytes = static_cast<int>(sizeof(Passing<T, kWidth>) +
                                                  chain.count * sizeof(SharedLayer<T, kWidth>))},
                chain);
}

}  // namespace

template <class T>
bool try_as_narrow(Stream& stream, const Chain<T>& chain) {
  const std::span layers(chain.layers, chain.count);
  constexpr int kWidest = kWidestBytes / sizeof(T);
  std::int64_t width = 0;
  std::int64_t weights = 0;
  for (const RowLayer<T>& layer : layers) {
    if (layer.activation == Activation::softmax && &layer != &layers.back()) return false;
    width = std::max({width, layer.inputs, layer.outputs});
    weights += layer.inputs * layer.outputs;
  }
  // Reading the weights binds wider layers. The limits are where the times cross on an H100.
  const bool wide_form_pays = width <= kWidest && layers.size() > 1 &&
                              weights <= 600 * std::ssize(layers) &&
                              chain.batch >= 2 * kThreads * stream.gpu().multiprocessors;
  const bool is_shallow_product = layers.size() == 1 && layers[0].inputs <= 4;
  if ((width > 8 && !wide_form_pays) || is_shallow_product) return false;
  (width <= 8 ? launch_samples<8, T> : launch_samples<kWidest, T>)(stream, chain);
  if (chain.last().activation == Activation::softmax) {
    run_activation(stream, chain.y, chain.batch, chain.last().outputs, Activation::softmax);
  }
  return true;
}

template bool try_as_narrow(Stream&, const Chain<float>&);
template bool try_as_narrow(Stream&, const Chain<double>&);

}  // namespace ferry::cuda
