#include <fmt/core.h>

#include <cmath>

#include "runtime/parallel.hpp"
#include "workloads/comparison.hpp"
#include "workloads/mlp/activation.hpp"
#include "workloads/mlp/shapes.hpp"

namespace ferry {
namespace {

/// The network run by plain loops in `T`, which sets the scale of an acceptable error.
struct PlainPass {
  Array outputs;
  /// S of each output, before the last activation.
  Array magnitudes;
};

template <class T>
PlainPass plain_pass(const Model& model, const Array& samples) {
  PlainPass pass{samples, {}};
  for (const Layer& layer : model.layers) {
    const Array weights = convert(layer.weights, DType::f64);
    const Array bias = layer.bias ? convert(*layer.bias, DType::f64) : Array();
    const Array inputs = pass.outputs;
    const std::int64_t width = layer.outputs();
    const Array outputs({dtype_of<T>(), {inputs.shape[0], width}});
    pass.magnitudes = Array({DType::f64, outputs.shape});
    parallel_pieces(inputs.shape[0], 1, [&](std::int64_t row, std::int64_t) {
      T* values = outputs.as<T>() + row * width;
      for (std::int64_t unit = 0; unit < width; ++unit) {
        const PlainDot<T> dot(inputs.at(0, row).as<double>(),
                              weights.as<double>() + unit * layer.inputs(), layer.inputs());
        const double offset = layer.bias ? bias.as<double>()[unit] : 0;
        values[unit] = activate(dot.sum + static_cast<T>(offset), layer.activation.kind,
                                slope_of<T>(layer.activation));
        pass.magnitudes.as<double>()[row * width + unit] = dot.magnitude + std::abs(offset);
      }
      if (layer.activation.kind == Activation::softmax) softmax(values, width);
    });
    pass.outputs = convert(outputs, DType::f64);
  }
  return pass;
}

Verdict check_floats(const Model& model, const Array& samples, const Array& got, const Array& exact,
                     DType dtype, const std::vector<std::int64_t>& rows) {
  const PlainPass plain =
      with_float_type(dtype, [&]<class T>() { return plain_pass<T>(model, samples); });
  Verdict verdict{.checked = got.size(), .differences = {}};
  NormRule norm(dtype);
  const std::int64_t width = got.shape[1];
  for (std::int64_t at = 0; at < verdict.checked; ++at) {
    const double value = got.as<double>()[at];
    const double wanted = exact.as<double>()[at];
    const double plain_value = plain.outputs.as<double>()[at];
    const Place place = [&] { return fmt::format("y[{}, {}]", rows[at / width], at % width); };
    // Where the plain pass overflows and the exact one does not, either answer is right.
    const auto same_kind = [&](double other) {
      return std::isfinite(value) ? std::isfinite(other)
                                  : value == other || (std::isnan(value) && std::isnan(other));
    };
    if (!same_kind(wanted) && !same_kind(plain_value)) {
      verdict.fail(fmt::format("{} is {}, expected {}", place(), value, wanted));
    }
    norm.add({value, wanted, plain.magnitudes.as<double>()[at] + std::abs(wanted)}, plain_value,
             place);
  }
  norm.check(verdict);
  return verdict;
}

}  // namespace

Verdict verify_mlp(const Model& model, const ConstView& x, const ConstView& y) {
  require_result(y, mlp_result(model, model.check(), x.spec()));
  const std::int64_t inputs = model.layers.front().inputs();
  const std::int64_t batch = x.size() / inputs;
  const double affordable =
      kFullVerificationOperations / (2.0 * static_cast<double>(count_weights(model.layers)));
  const auto rows = sample_positions(batch, static_cast<std::int64_t>(std::max(8.0, affordable)));

  const DType exact_type = y.dtype == DType::i32 ? DType::i32 : DType::f64;
  const auto sampled = [&](const ConstView& all, std::int64_t width) {
    return take_rows(convert(all, all.dtype).reshaped({batch, width}), rows, exact_type);
  };
  const Array samples = sampled(x, inputs);
  const Array got = sampled(y, y.shape[-1]);
  const Device reference("reference");
  const Array exact = MLP(reference, model).run(reference, samples);

  Verdict verdict = exact_type == DType::i32
                        ? check_integers(got, exact, 0)
                        : check_floats(model, samples, got, exact, y.dtype, rows);
  verdict.sampled = std::ssize(rows) < batch;
  return verdict;
}

}  // namespace ferry
