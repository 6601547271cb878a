#include "ferry/mlp.hpp"

#include <array>
#include <cstring>
#include <mutex>

#include "runtime/arithmetic.hpp"
#include "runtime/parts.hpp"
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
      while_planning(queue, [&] {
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
  require_output("mlp", y, result);
  const backend::MlpPlan& plan = state_->plan(queue, result.dtype);
  const auto run_batch = [&](const Queue& on, const ConstView& samples, const View& outputs) {
    Trip trip(on, "mlp");
    const backend::MlpCall call{trip.input(samples, y.dtype, Layout::dense).data,
                                trip.output(outputs, outputs.spec(), Layout::dense).data,
                                samples.size() / inputs()};
    trip.run([&](backend::Queue& stream) { plan.run(stream, call); });
  };
  if (y.rank() == 1 || !is_long_trip(queue, x, y)) return run_batch(queue, x, y);

  // Dense arrays can be cut between any two samples, and others along their first axis.
  const std::int64_t batch = x.size() / inputs();
  const Unshared kept(queue, x, y);
  const bool is_dense = kept.is_dense() && y.is_dense();
  const ConstView samples = is_dense ? kept.reshaped({batch, inputs()}) : ConstView(kept);
  const View results = is_dense ? y.reshaped({batch, outputs()}) : y;
  const std::int64_t rows = samples.shape[0];
  const std::int64_t weight_bytes = count_weights(model().layers) * size_of(y.dtype);
  const Rows whole{1, rows, (x.size() + y.size()) / rows * size_of(y.dtype),
                   divide_up(product_grain(batch, weight_bytes), batch / rows)};
  for_each_part(queue, whole, [&](const Queue& lane, const Part& part) {
    run_batch(lane, part.rows_of(samples), part.rows_of(results));
  });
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
