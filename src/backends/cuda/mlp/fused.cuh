#pragma once

#include "backends/cuda/gemm/split_format.cuh"
#include "backends/cuda/mlp/chain.cuh"

namespace ferry::cuda {

/// Consecutive float32 layers that run in one launch on Hopper's tensor cores, for large batches.
/// Their weights are split into halves once. Samples are split in registers, and stay there from
/// layer to layer.
class FusedLayers {
 public:
  static constexpr int kMostLayers = 12;
  /// Inputs that one step multiplies. A step's weights are `width` swizzled lines of high halves,
  /// and then as many of low halves.
  static constexpr int kStepDepth = 64;
  /// A scaled value under this power of two keeps fewer than 19 bits.
  static constexpr int kLeastExponent = -17;

  struct Layout {
    /// Outputs per tile: 64 or 128. Only a single layer may have several tiles.
    int width;
    int tiles;
    int count;
    /// [tile][layer][step]
    const std::byte* halves;
    /// [tile][layer][width]
    const float* biases;
    /// What undoes the scaling of each layer's weights.
    float weight_scales[kMostLayers];
    /// For the samples that the halves cannot hold.
    RowLayer<float> layers[kMostLayers];
  };

  static constexpr bool applies(Activation::Kind kind) {
    return is_piecewise_linear(kind) || kind == Activation::tanh;
  }

  /// How many layers from `first` can be fused. Zero if that one is better left to GEMM.
  static std::size_t longest_run(std::span<const backend::DenseLayer> layers, std::size_t first);

  FusedLayers(const Queue& queue, std::span<const backend::DenseLayer> layers,
              std::span<const RowLayer<float>> uploaded);

  [[nodiscard]] std::size_t count() const { return layout_.count; }
  /// Whether one launch is quicker for this batch than a GEMM for each layer.
  [[nodiscard]] bool pays(const Gpu& gpu, std::int64_t batch) const;
  void run(Stream& stream, Matrices<const float> x, Matrices<float> y, std::int64_t batch) const;

 private:
  Layout layout_{};
  SharedMemory halves_;
  SharedMemory biases_;
};

/// Of the activations that fused layers apply, ReLU is best left for when the sums are moved
/// anyway.
template <int kCount>
__device__ void apply_unless_relu(const RowLayer<float>& layer, float (&totals)[kCount]) {
  if (layer.activation == Activation::leaky_relu) {
    activate_linear(totals, Activation::leaky_relu, layer.slope);
  }
  if (layer.activation != Activation::tanh) return;
#pragma unroll
  for (float& total : totals) total = activate(total, Activation::tanh, 0.0F);
}

}  // namespace ferry::cuda
