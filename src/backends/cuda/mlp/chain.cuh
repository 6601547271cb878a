#pragma once

#include <algorithm>
#include <span>

#include "backends/cuda/activation.cuh"
#include "workloads/mlp/packing.hpp"

namespace ferry::cuda {

/// A layer on the GPU, by rows of weights.
template <class T>
struct RowLayer {
  /// Rows `stride` apart, a multiple of four, stored as `stored`.
  const void* weights;
  std::int64_t stride;
  DType stored;
  /// Set in place of `weights` for a sparse layer.
  const std::int64_t* row_starts;
  const SparseWeights::Entry* entries;
  const T* bias;
  std::int64_t inputs;
  std::int64_t outputs;
  Activation::Kind activation;
  T slope;
};

/// In place, by one warp.
template <class T>
__device__ __noinline__ void softmax_row(T* row, std::int64_t cols) {
  const int lane = threadIdx.x % kWarp;
  T largest = row[0];
  for (std::int64_t i = lane; i < cols; i += kWarp) largest = max(largest, row[i]);
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    largest = max(largest, __shfl_xor_sync(kAllLanes, largest, distance));
  }
  T sum = 0;
  for (std::int64_t i = lane; i < cols; i += kWarp) sum += exp(row[i] - largest);
  sum = sum_over_lanes(sum);
  for (std::int64_t i = lane; i < cols; i += kWarp) row[i] = exp(row[i] - largest) / sum;
}

/// Layers that one launch takes.
inline constexpr int kChainLayers = 16;

/// A batch on its way through some layers, as one kernel's parameter.
template <class T>
struct Chain {
  Chain(std::span<const RowLayer<T>> listed, Matrices<const T> x, Matrices<T> y, std::int64_t batch)
      : count(static_cast<int>(listed.size())), x(x), y(y), batch(batch) {
    std::ranges::copy(listed, layers);
  }

  [[nodiscard]] constexpr const RowLayer<T>& last() const { return layers[count - 1]; }

  RowLayer<T> layers[kChainLayers];
  int count;
  Matrices<const T> x;
  Matrices<T> y;
  std::int64_t batch;
};

/// For few samples, where reading the weights is the cost: a warp takes one output at a time.
/// `hidden` is two buffers, `batch_stride` apart; a single layer needs none.
template <class T>
void run_chain(Stream& stream, const Chain<T>& chain, Matrices<T> hidden = {});

/// Runs a few samples through a small network whose weights fit the shared memory of one cluster
/// of blocks, where a barrier is far cheaper than across the grid. False, with nothing queued, if
/// the network or the batch is too large.
bool try_in_clusters(Stream& stream, const Chain<float>& chain);

/// For a network whose layers fit a thread's registers, and dense `x` and `y`. False, with nothing
/// queued, for any other.
template <class T>
bool try_as_narrow(Stream& stream, const Chain<T>& chain);

/// Sigmoid, tanh or softmax on each row, in place.
template <class T>
void run_activation(Stream& stream, Matrices<T> values, std::int64_t rows, std::int64_t cols,
                    Activation::Kind kind);

}  // namespace ferry::cuda
