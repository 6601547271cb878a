#include "ferry/job.hpp"

#include <fmt/core.h>

namespace ferry {

Job sobel_job(const Array& image, const SobelOptions& options) {
  const Spec result = sobel_result(image.spec());
  const std::string stack = image.rank() == 3 ? fmt::format("{} of ", image.shape[0]) : "";
  return {
      .workload = "sobel",
      .description = fmt::format("{}{} x {} pixels", stack, image.shape[-1], image.shape[-2]),
      .inputs = {image},
      .result = result,
      .work = {0, 2.0 * static_cast<double>(image.size())},
      .plan = [=](const Queue&, const std::string& variant) -> Job::Kernel {
        return [=](const Queue& on, std::span<const Array> inputs, const View& edges) {
          sobel(on, inputs[0], edges, {options.scale, options.anchor, variant});
        };
      },
      .verify = [=](const ConstView& edges) { return verify_sobel(image, edges, options); },
  };
}

}  // namespace ferry
