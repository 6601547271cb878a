#include "ferry/job.hpp"

#include <fmt/core.h>

namespace ferry {

Job gemm_job(const Array& a, const Array& b) {
  const Spec result = gemm_result(a.spec(), b.spec());
  const std::int64_t outputs = element_count(result.shape);
  const std::string stack = result.shape.rank() == 3 ? fmt::format("{} of ", result.shape[0]) : "";
  return {
      .workload = "gemm",
      .description = fmt::format("{}{} x {} x {}, {}", stack, result.shape[-2], result.shape[-1],
                                 a.shape[-1], name_of(result.dtype)),
      .inputs = {a, b},
      .result = result,
      .work = {2.0 * static_cast<double>(outputs) * static_cast<double>(a.shape[-1]),
               static_cast<double>((a.size() + b.size() + outputs) * size_of(result.dtype))},
      .plan = [](const Queue&, const std::string& variant) -> Job::Kernel {
        return [=](const Queue& on, std::span<const Array> inputs, const View& c) {
          gemm(on, inputs[0], inputs[1], c, {.variant = variant});
        };
      },
      .verify = [=](const ConstView& c) { return verify_gemm(a, b, c); },
  };
}

}  // namespace ferry
