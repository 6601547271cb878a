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

int exponent_of(const backend::DenseLayer& layer) {
  unsigned largest = 0;
  for (const float weight : layer.weights.values<float>()) {
    largest = std::max(largest, std::bit_cast<unsigned>(std::abs(weight)));
  }
  return largest == 0 ? 0 : scale_exponent(largest);
}

bool halves_hold(const backend::DenseLayer& layer) {
  const int exponent = exponent_of(layer);
  const float least = FusedLayers::kLeastValue * power_of_two(exponent);
  const auto is_too_small = [&](float weight) { return weight != 0 && std::abs(weight) < least; };
  return std::abs(exponent) <= FusedLayers::kMostExponent &&
         std::ranges::none_of(layer.weights.values<float>(), is_too_small);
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
  // A lone, narrow layer only moves data. GEMM does that better, unless the rows are aligned and
  // fill most of a tile.
  const std::int64_t inputs = layers[first].inputs();
  const bool is_narrow = std::max(inputs, layers[first].outputs()) <= kStepDepth / 2 ||
                         (inputs < kStepDepth && inputs % 4 != 0);
  return last == first && is_narrow ? 0 : last + 1 - first;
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
    layout_.weight_scales[i] = power_of_two(exponent_of(layers[i]));
  }
  for (std::int64_t left = 0; left < widest; left += layout_.width) {
    for (int i = 0; i < layout_.count; ++i) {
      pack_tile(layers[i], i == 0, layout_.weight_scales[i], left, layout_.width, halves, biases);
    }
  }
  halves_ = keep_on_gpu(queue, halves);
  biases_ = keep_on_gpu(queue, biases);
  layout_.halves = static_cast<const std::byte*>(halves_.get());
  layout_.biases = static_cast<const float*>(biases_.get());
}

}  // namespace ferry::cuda
