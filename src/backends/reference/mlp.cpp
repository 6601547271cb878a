#include <algorithm>

#include "backends/reference/reference.hpp"
#include "runtime/parallel.hpp"

namespace ferry::reference {
namespace {

void apply(const Activation& activation, std::vector<double>& values) {
  const double largest = *std::ranges::max_element(values);
  Sum total;
  for (double& value : values) {
    switch (activation.kind) {
      case Activation::none: break;
      case Activation::relu: value = std::max(value, 0.0); break;
      case Activation::leaky_relu: value *= value < 0 ? activation.slope : 1; break;
      case Activation::sigmoid: value = 1 / (1 + std::exp(-value)); break;
      case Activation::tanh: value = std::tanh(value); break;
      case Activation::softmax:
        value = std::exp(value - largest);
        total.add(value, 1);
        break;
    }
  }
  if (activation.kind != Activation::softmax) return;
  for (double& value : values) value /= total.value();
}

template <std::floating_point T>
std::vector<double> forward(const backend::DenseLayer& layer, const std::vector<double>& inputs) {
  std::vector<double> outputs(layer.outputs());
  const T* weight = layer.weights.as<T>();
  for (std::int64_t unit = 0; unit < layer.outputs(); ++unit) {
    Sum sum;
    for (std::int64_t i = 0; i < layer.inputs(); ++i) sum.add(*weight++, inputs[i]);
    sum.add(layer.bias.as<T>()[unit], 1);
    outputs[unit] = sum.value();
  }
  apply(layer.activation, outputs);
  return outputs;
}

template <std::integral T>
std::vector<T> forward(const backend::DenseLayer& layer, const std::vector<T>& inputs) {
  std::vector<T> outputs(layer.outputs());
  const T* weight = layer.weights.as<T>();
  for (std::int64_t unit = 0; unit < layer.outputs(); ++unit) {
    T sum = layer.bias.as<T>()[unit];
    for (std::int64_t i = 0; i < layer.inputs(); ++i) sum += *weight++ * inputs[i];
    const bool negative = sum >> 31 != 0;
    outputs[unit] = negative && layer.activation.kind == Activation::relu ? 0 : sum;
  }
  return outputs;
}

class Plan : public backend::MlpPlan {
 public:
  explicit Plan(std::vector<backend::DenseLayer> layers) : layers_(std::move(layers)) {}

  void run(backend::Queue& /*queue*/, const backend::MlpCall& call) const override {
    with_compute_type(layers_.front().weights.dtype, [&]<class T>() {
      parallel_pieces(call.batch, 1, [&](std::int64_t sample, std::int64_t) {
        const std::int64_t inputs = layers_.front().inputs();
        const T* x = static_cast<const T*>(call.x) + sample * inputs;
        std::vector<std::conditional_t<std::integral<T>, T, double>> values(x, x + inputs);
        for (const backend::DenseLayer& layer : layers_) values = forward<T>(layer, values);
        std::ranges::copy(values, static_cast<T*>(call.y) + sample * values.size());
      });
    });
  }

 private:
  std::vector<backend::DenseLayer> layers_;
};

}  // namespace

std::unique_ptr<backend::MlpPlan> plan_mlp(const std::vector<backend::DenseLayer>& layers) {
  return std::make_unique<Plan>(layers);
}

}  // namespace ferry::reference
