#pragma once

#include <span>

#include "backends/cuda/kernel.cuh"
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

/// Layers that one launch takes.
inline constexpr int kChainLayers = 16;

/// For few samples, where reading the weights is the cost: a warp takes one output at a time.
/// `hidden` is two buffers, `batch_stride` apart; a single layer needs none.
/// With `in_clusters`, each few samples get a small group of blocks, whose barrier is far cheaper.
template <class T>
void run_chain(Stream& stream, std::span<const RowLayer<T>> layers, Matrices<const T> x, Matrices<T> y,
               std::int64_t batch, Matrices<T> hidden, bool in_clusters);

/// Sigmoid, tanh or softmax on each row, in place.
template <class T>
void run_activation(Stream& stream, Matrices<T> values, std::int64_t rows, std::int64_t cols, Activation::Kind kind);

}  // namespace ferry::cuda
