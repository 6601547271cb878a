#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ferry/array.hpp"

namespace ferry {

struct Activation {
  enum Kind : std::uint8_t { none, relu, leaky_relu, sigmoid, tanh, softmax };

  Kind kind = none;
  /// The factor on negative values, for leaky_relu.
  double slope = 0.01;

  /// Reads "none", "relu", "leaky_relu[:SLOPE]", "sigmoid", "tanh" or "softmax".
  static Activation parse(std::string_view text);
};

std::string to_string(const Activation& activation);

/// `activation(weights * x + bias)`, with host arrays.
struct Layer {
  /// [outputs, inputs]
  Array weights;
  /// [outputs]
  std::optional<Array> bias = {};
  Activation activation = {};

  [[nodiscard]] std::int64_t outputs() const { return weights.shape[0]; }
  [[nodiscard]] std::int64_t inputs() const { return weights.shape[1]; }
};

/// A network in host memory. With integer weights it computes in int32, wrapping modulo 2^32.
struct Model {
  std::vector<Layer> layers;
  /// Lets a layer take only the first outputs of a wider layer before it, as PrIM's MLP does.
  bool takes_leading_outputs = false;

  /// Sets `hidden` on every layer but the last, and `last` there.
  void set_activations(const Activation& hidden, const Activation& last);
  /// int32, float32 or float64. Throws InputError if the layers do not form a network.
  [[nodiscard]] DType check() const;
};

/// The widths, as in "784-256-10".
std::string to_string(const Model& model);

/// A network whose weights are packed for one device and stay there. Copies share the plan;
/// threads and queues may too. The model's arrays must not change while the MLP lives.
class MLP {
 public:
  MLP(const Queue& queue, const Model& model, const std::string& variant = "auto");

  /// Runs one sample, or a batch. The trailing axes of `x` that hold `inputs()` values are a
  /// sample.
  void run(const Queue& queue, const ConstView& x, const View& y) const;
  /// The same, in the memory where `x` lives.
  [[nodiscard]] Array run(const Queue& queue, const ConstView& x) const;
  /// The type and shape that `y` must have. Throws InputError if `x` does not fit.
  [[nodiscard]] Spec result_for(const Spec& x) const;

  [[nodiscard]] const Model& model() const;
  [[nodiscard]] std::int64_t inputs() const { return model().layers.front().inputs(); }
  [[nodiscard]] std::int64_t outputs() const { return model().layers.back().outputs(); }
  [[nodiscard]] DType dtype() const;
  [[nodiscard]] const Device& device() const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace ferry
