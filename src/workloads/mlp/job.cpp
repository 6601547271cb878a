#include "ferry/job.hpp"

#include <fmt/core.h>

#include "workloads/mlp/shapes.hpp"

namespace ferry {

Job mlp_job(const Model& model, const Array& x) {
  const Spec result = mlp_result(model, model.check(), x.spec());
  const std::int64_t batch = x.size() / model.layers.front().inputs();
  const std::int64_t weights = count_weights(model.layers);
  const std::int64_t elements = weights + x.size() + element_count(result.shape);
  return {
      .workload = "mlp",
      .description =
          fmt::format("{}, batch {}, {}", to_string(model), batch, name_of(result.dtype)),
      .inputs = {x},
      .result = result,
      .work = {2.0 * static_cast<double>(weights) * static_cast<double>(batch),
               static_cast<double>(elements * size_of(result.dtype))},
      .plan = [=](const Queue& queue, const std::string& variant) -> Job::Kernel {
        const MLP network(queue, model, variant);
        return [=](const Queue& on, std::span<const Array> inputs, const View& y) {
          network.run(on, inputs[0], y);
        };
      },
      .verify = [=](const ConstView& y) { return verify_mlp(model, x, y); },
  };
}

}  // namespace ferry
