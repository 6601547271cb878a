#include <cooperative_groups.h>

#include "backends/cuda/mlp/chain.cuh"

namespace ferry::cuda {
namespace {

constexpr int kThreads = 1024;

template <class T>
struct alignas(sizeof(T) >= 4 ? 16 : 4 * sizeof(T)) Quad {
  T values[4];
};

/// This lane's share of one output of each sample.
template <class Stored, class T, int kSamples>
__device__ void add_dense(const RowLayer<T>& layer, std::int64_t unit,
                          const T* const (&x)[kSamples], bool x_is_aligned, T (&sums)[kSamples]) {
  constexpr int kInFlight = (kSamples == 1 ? 64 : 32) / sizeof(Quad<Stored>);
  const Stored* row = static_cast<const Stored*>(layer.weights) + unit * layer.stride;
  const int quads = x_is_aligned ? static_cast<int>(layer.inputs / 4) : 0;
  const int lane = threadIdx.x % kWarp;
  const auto add_quads = [&](int first, auto count) {
    Quad<Stored> weights[count];
#pragma unroll
    for (int i = 0; i < count; ++i) {
      weights[i] = load_once(reinterpret_cast<const Quad<Stored>*>(row) + first + i * kWarp);
    }
    // Keeps the compiler from starting on the sums before all the loads are under way.
    if (count > 1) __syncwarp();
#pragma unroll
    for (int i = 0; i < count * kSamples; ++i) {
      const Quad<T> inputs =
          reinterpret_cast<const Quad<T>*>(x[i % kSamples])[first + i / kSamples * kWarp];
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        sums[i % kSamples] += static_cast<T>(weights[i / kSamples].values[j]) * inputs.values[j];
      }
    }
  };
  int quad = lane;
#pragma unroll 1
  for (; quad - lane + kInFlight * kWarp <= quads; quad += kInFlight * kWarp) {
    add_quads(quad, std::integral_constant<int, kInFlight>{});
  }
#pragma unroll 2
  for (; quad < quads; quad += kWarp) add_quads(quad, std::integral_constant<int, 1>{});
#pragma unroll 4
  for (std::int64_t i = 4 * std::int64_t{quads} + lane; i < layer.inputs; i += kWarp) {
#pragma unroll
    for (int sample = 0; sample < kSamples; ++sample) {
      sums[sample] += static_cast<T>(row[i]) * x[sample][i];
    }
  }
}

template <class T, int kSamples>
__device__ void add_products(const RowLayer<T>& layer, std::int64_t unit,
                             const T* const (&x)[kSamples], bool x_is_aligned,
                             T (&sums)[kSamples]) {
  if constexpr (std::integral<T>) {
    if (layer.stored == DType::i8) {
      return add_dense<std::int8_t>(layer, unit, x, x_is_aligned, sums);
    }
    if (layer.stored == DType::i16) {
      return add_dense<std::int16_t>(layer, unit, x, x_is_aligned, sums);
    }
    if (layer.row_starts != nullptr) {
      for (std::int64_t i = layer.row_starts[unit] + threadIdx.x % kWarp;
           i < layer.row_starts[unit + 1]; i += kWarp) {
        const SparseWeights::Entry entry = layer.entries[i];
#pragma unroll
        for (int sample = 0; sample < kSamples; ++sample) {
          sums[sample] += entry.value * x[sample][entry.column];
        }
      }
      return;
    }
  }
  add_dense<T>(layer, unit, x, x_is_aligned, sums);
}

template <class T>
__global__ void activate_rows(Matrices<T> values, std::int64_t rows, std::int64_t cols,
                              Activation::Kind kind) {
  const std::int64_t row = (std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x) / kWarp;
  await_earlier_kernel();
  if (row >= rows) return;
  if (kind == Activation::softmax) return softmax_row(&values(row, 0), cols);
#pragma unroll 4
  for (std::int64_t col = threadIdx.x % kWarp; col < cols; col += kWarp) {
    values(row, col) = activate(values(row, col), kind, T{0});
  }
}

/// Keeps memory busy while the blocks wait for one another.
template <class T>
__device__ void prefetch_row(const RowLayer<T>& layer, std::int64_t unit) {
  const std::int64_t row_bytes = layer.stride * size_of(layer.stored);
  // All of a short row. Long rows only start, or they would hold up the layer still running.
  const int offset = threadIdx.x % kWarp * (row_bytes <= 4096 ? 128 : 32);
  if (unit >= layer.outputs || offset >= row_bytes) return;
  prefetch_to_l2(static_cast<const std::byte*>(layer.weights) + unit * row_bytes + offset);
}

/// The grid's y axis shares out the samples, and its x axis the outputs.
template <class T, int kSamples>
__global__ __launch_bounds__(kThreads, 1) void run_layers(const __grid_constant__ Chain<T> chain,
                                                          const Matrices<T> hidden) {
  // Consecutive outputs go to different blocks, so that a narrow layer still uses them all.
  const int warp = threadIdx.x / kWarp * gridDim.x + blockIdx.x;
  const int warps = kThreads / kWarp * gridDim.x;
  prefetch_row(chain.layers[0], warp);
  await_earlier_kernel();
  for (std::int64_t first = blockIdx.y * kSamples; first < chain.batch;
       first += gridDim.y * kSamples) {
    const int samples = static_cast<int>(min(std::int64_t{kSamples}, chain.batch - first));
    for (int index = 0; index < chain.count; ++index) {
      if (index + 1 == chain.count) let_next_kernel_start();
      const RowLayer<T>& layer = chain.layers[index];
      const bool is_last = index + 1 == chain.count;
      const Matrices<const T> in =
          index == 0 ? chain.x.from(first, 0)
                     : hidden.from(first, 0, (index - 1) % 2).template as<const T>();
      const Matrices<T> out = is_last ? chain.y.from(first, 0) : hidden.from(first, 0, index % 2);
      const T* x[kSamples];
#pragma unroll
      for (int sample = 0; sample < kSamples; ++sample) {
        x[sample] = &in(min(sample, samples - 1), 0);
      }
      const bool x_is_aligned = reinterpret_cast<std::uintptr_t>(in.data) % 16 == 0 &&
                                (samples == 1 || in.row_stride % 4 == 0) &&
                                layer.inputs <= INT32_MAX;

      for (std::int64_t unit = warp; unit < layer.outputs; unit += warps) {
        const T bias = layer.bias[unit];
        T sums[kSamples] = {};
        add_products(layer, unit, x, x_is_aligned, sums);
#pragma unroll
        for (int sample = 0; sample < kSamples; ++sample) {
          const T sum = sum_over_lanes(sums[sample]) + bias;
          if (threadIdx.x % kWarp == 0 && sample < samples) {
            out(sample, unit) = activate(sum, layer.activation, layer.slope);
          }
        }
      }

      if constexpr (std::floating_point<T>) {
        if (layer.activation == Activation::softmax) {
          cooperative_groups::this_grid().sync();
          if (warp < samples) softmax_row(&out(warp, 0), layer.outputs);
        }
      }
      if (is_last) break;
      prefetch_row(chain.layers[index + 1], warp);
      cooperative_groups::this_grid().sync();
    }
  }
}

}  // namespace

template <class T>
void run_chain(Stream& stream, const Chain<T>& chain, Matrices<T> hidden) {
  const bool one_by_one = chain.batch == 1;
  const int multiprocessors = stream.gpu().multiprocessors;
  Launch shape{blocks(multiprocessors), kThreads};
  if (chain.count > 1 || chain.last().activation == Activation::softmax) {
    shape.cooperative = true;
  } else {
    shape.grid = blocks(
        std::min<std::int64_t>(multiprocessors, divide_up(chain.last().outputs, kThreads / kWarp)),
        std::min<std::int64_t>(divide_up(chain.batch, 4), multiprocessors));
  }
  stream.launch(one_by_one ? run_layers<T, 1> : run_layers<T, 4>, shape, chain, hidden);
}

template <class T>
void run_activation(Stream& stream, Matrices<T> values, std::int64_t rows, std::int64_t cols,
                    Activation::Kind kind) {
  constexpr int kRowsPerBlock = 8;
  stream.launch(activate_rows<T>, {blocks(divide_up(rows, kRowsPerBlock)), kRowsPerBlock * kWarp},
                values, rows, cols, kind);
}

template void run_activation(Stream&, Matrices<float>, std::int64_t, std::int64_t,
                             Activation::Kind);
template void run_activation(Stream&, Matrices<double>, std::int64_t, std::int64_t,
                             Activation::Kind);
template void run_chain(Stream&, const Chain<float>&, Matrices<float>);
template void run_chain(Stream&, const Chain<double>&, Matrices<double>);
template void run_chain(Stream&, const Chain<std::uint32_t>&, Matrices<std::uint32_t>);

}  // namespace ferry::cuda
