#include "ferry/mlp.hpp"

#include <array>
#include <cstring>
#include <mutex>

#include "runtime/trip.hpp"
#include "workloads/mlp/shapes.hpp"

namespace ferry {
namespace {

Array dense_as(const Array& array, DType dtype) {
  return array.dtype == dtype && array.is_dense() ? array : convert(array, dtype);
}

backend::DenseLayer normalised(const Layer& layer, DType dtype) {
  Array bias = layer.bias ? dense_as(*layer.bias, dtype) : Array({dtype, {layer.outputs()}});
  if (!layer.bias) std::memset(bias.data, 0, bias.bytes());
  return {dense_as(layer.weights, dtype), bias, layer.activation};
}

}  // namespace

class MLP::State {
 public:
  State(const Queue& queue, const Model& model, std::string variant)
      : device(queue.device()), model(model), dtype(model.check()), variant_(std::move(variant)) {
    plan(queue, dtype);
  }

  /// Inputs wider than the weights promote the network to float64, on first use.
  const backend::MlpPlan& plan(const Queue& queue, DType computed) {
    Form& form = forms_.at(computed == dtype ? 0 : 1);
    const std::scoped_lock lock(form.planning);
    if (!form.plan) {
      timed(queue, Phase::plan, [&] {
        std::vector<backend::DenseLayer> layers;
        layers.reserve(model.layers.size());
        for (const Layer& layer : model.layers) layers.push_back(normalised(layer, computed));
        form.plan = device.implementation().plan_mlp(queue, layers, variant_);
      });
    }
    return *form.plan;
  }

  const Device device;
  const Model model;
  const DType dtype;

 private:
  struct Form {
    std::mutex planning;
    std::unique_ptr<backend::MlpPlan> plan;
  };

  std::string variant_;
  std::array<Form, 2> forms_;
};

MLP::MLP(const Queue& queue, const Model& model, const std::string& variant) {
  require_variant(queue, "mlp", variant);
  state_ = std::make_shared<State>(queue, model, variant);
}

void MLP::run(const Queue& queue, const ConstView& x, const View& y) const {
  require_device(queue, "mlp", device());
  const Spec result = result_for(x.spec());
  Trip trip(queue, "mlp");
  const backend::MlpCall call{trip.input(x, result.dtype, Layout::dense).data,
                              trip.output(y, result, Layout::dense).data, x.size() / inputs()};
  const backend::MlpPlan& plan = state_->plan(queue, result.dtype);
  trip.run([&](backend::Queue& stream) { plan.run(stream, call); });
}

Array MLP::run(const Queue& queue, const ConstView& x) const {
  Array y = result_beside(queue, x, result_for(x.spec()));
  run(queue, x, y);
  return y;
}

Spec MLP::result_for(const Spec& x) const { return mlp_result(model(), dtype(), x); }

const Model& MLP::model() const { return state_->model; }

DType MLP::dtype() const { return state_->dtype; }

const Device& MLP::device() const { return state_->device; }

}  // namespace ferry
