#include "ferry/generate.hpp"

#include <cmath>

#include "runtime/arithmetic.hpp"
#include "runtime/fail.hpp"

namespace ferry::generate {

Model model(std::span<const std::int64_t> widths, DType dtype, std::uint64_t seed) {
  Model network;
  for (std::size_t i = 1; i < widths.size(); ++i) {
    const std::uint64_t layer_seed = (seed << 16) + 2 * i;
    const Array weights = random({dtype, {widths[i], widths[i - 1]}}, layer_seed);
    if (is_float(dtype)) {
      // He's scale keeps activations about the same size from layer to layer.
      const double scale = std::sqrt(6.0 / static_cast<double>(widths[i - 1]));
      with_float_type(dtype, [&]<class T>() {
        for (T& weight : weights.values<T>()) weight *= static_cast<T>(scale);
      });
    }
    network.layers.push_back({weights, random({dtype, {widths[i]}}, layer_seed + 1)});
  }
  network.set_activations({Activation::relu}, {Activation::none});
  return network;
}

Model prim_model(std::int64_t rows, std::int64_t columns) {
  if (rows < columns) {
    fail("mlp: a PrIM layer feeds its first {} outputs to the next, but has only {} rows", columns,
         rows);
  }
  Model network{.layers = {}, .takes_leading_outputs = true};
  for (int layer = 0; layer < 3; ++layer) {
    const Array weights({DType::i32, {rows, columns}});
    std::int64_t index = 0;
    for (std::int32_t& weight : weights.values<std::int32_t>()) {
      weight = index % 100 >= 98 ? static_cast<std::int32_t>((layer + index) % 2) : 0;
      ++index;
    }
    network.layers.push_back({weights, {}, {Activation::relu}});
  }
  return network;
}

Array prim_input(std::int64_t columns) {
  Array input({DType::i32, {columns}});
  for (std::int64_t i = 0; i < columns; ++i) input.as<std::int32_t>()[i] = i % 50 == 49 ? 1 : 0;
  return input;
}

}  // namespace ferry::generate
