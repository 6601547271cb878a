// Decides which layers to fuse, and packs their weights on the host.

#include <bit>
#include <cmath>

#include "backends/cuda/mlp/fused.cuh"
#include "runtime/parallel.hpp"

namespace ferry::cuda {
namespace {

using namespace split;

constexpr int kWidest = 128;
constexpr int kMostTiles = 8;
static_assert(kMostTiles <= FusedLayers::kMostLayers);

/// The bits of a layer's largest weight and of its smallest but zero, without their signs.
struct Extremes {
  unsigned largest = 0;
  unsigned smallest = ~0U;

  explicit Extremes(const backend::DenseLayer& layer) {
    // Taking one away sends zero to the far end, with no branch to keep the loop from vectors.
    unsigned below_smallest = ~0U;
    unsigned most = 0;
    for (const float weight : layer.weights.values<float>()) {
      const auto bits = std::bit_cast<unsigned>(std::abs(weight));
      most = std::max(most, bits);
      below_smallest = std::min(below_smallest, bits - 1);
    }
    largest = most;
    if (most > 0) smallest = below_smallest + 1;
  }

  [[nodiscard]] float scale() const {
    return power_of_two(largest == 0 ? 0 : scale_exponent(largest));
  }
};

bool halves_hold(const backend::DenseLayer& layer) {
  const Extremes weights(layer);
  return weights.largest < std::bit_cast<unsigned>(INFINITY) &&
         weights.smallest >=
             std::bit_cast<unsigned>(std::ldexp(weights.scale(), FusedLayers::kLeastExponent));
}

/// Appends one layer's steps and biases for the outputs from `left`.
void pack_tile(const backend::DenseLayer& layer, bool is_first, float scale, std::int64_t left,
               int width, std::vector<std::uint32_t>& halves, std::vector<float>& biases) {
  constexpr int kStepDepth = FusedLayers::kStepDepth;
  const std::size_t half_words = width * kLineBytes / 4;
  const std::size_t first_word = halves.size();
  const std::size_t first_bias = biases.size();
  halves.resize(first_word + divide_up(layer.inputs(), kStepDepth) * 2 * half_words);
  biases.resize(first_bias + width);
  const auto pack_line = [&](int line) {
    const float* weights = layer.weights.as<float>() + (left + line) * layer.inputs();
    biases[first_bias + line] = layer.bias.as<float>()[left + line];
    const auto scaled = [&](std::int64_t k) { return k < layer.inputs() ? weights[k] / scale : 0; };
    for (std::int64_t k = 0; k < layer.inputs(); k += 2) {
      // A thread loads four neighbouring inputs of the first layer, where wgmma expects two pairs
      // eight apart. The weights make the same move.
      const int pair = k % kStepDepth / 2;
      const int slot = is_first ? pair / 8 * 8 + pair % 2 * 4 + pair % 8 / 2 : pair;
      const std::size_t word = first_word + k / kStepDepth * 2 * half_words +
                               swizzled_offset(line, slot / 4) / 4 + slot % 4;
      const SplitPair split = split_pair(scaled(k), scaled(k + 1));
      halves[word] = split.high;
      halves[word + half_words] = split.low;
    }
  };
  parallel_pieces(std::min<std::int64_t>(width, layer.outputs() - left),
                  grain_for(1 << 13, layer.inputs()), [&](std::int64_t first, std::int64_t last) {
                    for (std::int64_t line = first; line < last; ++line) pack_line(line);
                  });
}

}  // namespace

std::size_t FusedLayers::longest_run(std::span<const backend::DenseLayer> layers,
                                     std::size_t first) {
  // Each tile of outputs splits the samples again, so a wide layer is better split once, by GEMM.
  // So is one after a sigmoid or softmax, whose tiny outputs the halves would often refuse.
  const bool follows_tiny_values = first > 0 && !applies(layers[first - 1].activation.kind);
  if (layers[first].outputs() > kMostTiles * kWidest || layers[first].inputs() > INT32_MAX ||
      follows_tiny_values || !halves_hold(layers[first])) {
    return 0;
  }
  std::size_t last = first;
  const auto can_follow = [](const backend::DenseLayer& before, const backend::DenseLayer& layer) {
    return applies(before.activation.kind) && before.outputs() == layer.inputs() &&
           std::max(layer.inputs(), layer.outputs()) <= kWidest && halves_hold(layer);
  };
  while (last + 1 < std::min(layers.size(), first + kMostLayers) &&
         can_follow(layers[last], layers[last + 1])) {
    ++last;
  }
  // A lone, narrow layer would mostly multiply padding. GEMM has smaller tiles.
  const std::int64_t inputs = layers[first].inputs();
  const std::int64_t outputs = layers[first].outputs();
  const bool is_narrow =
      inputs < (outputs > kWidest ? 25 : 16) || outputs <= 16 || inputs * outputs < 400;
  return last == first && is_narrow ? 0 : last + 1 - first;
}

bool FusedLayers::pays(const Gpu& gpu, std::int64_t batch) const {
  // Less work would leave most of the GPU idle. The limits are where the times cross on an H200.
  return layout_.count > 1 ? batch >= 24 * gpu.multiprocessors
                           : batch * layout_.layers[0].outputs >= 6000 * gpu.multiprocessors;
}

FusedLayers::FusedLayers(const Queue& queue, std::span<const backend::DenseLayer> layers,
                         std::span<const RowLayer<float>> uploaded) {
  const std::int64_t widest = std::ranges::max(layers, {}, &backend::DenseLayer::outputs).outputs();
  layout_.width = widest <= kWidest / 2 ? kWidest / 2 : kWidest;
  layout_.tiles = static_cast<int>(divide_up(widest, layout_.width));
  layout_.count = static_cast<int>(layers.size());
  std::ranges::copy(uploaded, layout_.layers);
  std::vector<std::uint32_t> halves;
  std::vector<float> biases;
  for (int i = 0; i < layout_.count; ++i) {
    layout_.weight_scales[i] = Extremes(layers[i]).scale();
  }
  for (std::int64_t left = 0; left < widest; left += layout_.width) {
    for (int i = 0; i < layout_.count; ++i) {
      pack_tile(layers[i], i == 0, layout_.weight_scales[i], left, layout_.width, halves, biases);
    }
  }
  halves_ = keep_on_device(queue, halves);
  biases_ = keep_on_device(queue, biases);
  layout_.halves = static_cast<const std::byte*>(halves_.get());
  layout_.biases = static_cast<const float*>(biases_.get());
}

}  // namespace ferry::cuda
