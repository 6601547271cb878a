#include "ferry/job.hpp"

#include <fmt/core.h>

#include "runtime/trip.hpp"

namespace ferry {

Job checksum_job(const Array& data, Algorithm algorithm) {
  return {
      .workload = "checksum",
      .description = fmt::format("{} bytes, {}", data.bytes(),
                                 algorithm == Algorithm::sum32 ? "sum32" : "crc32"),
      .inputs = {data},
      .result = {DType::u32, {}},
      .work = {0, static_cast<double>(data.bytes())},
      .plan = [=](const Queue& queue, const std::string& variant) -> Job::Kernel {
        require_variant(queue, "checksum", variant);
        return [=](const Queue& on, std::span<const Array> inputs, const View& result) {
          checksum(on, inputs[0], result, algorithm);
        };
      },
      .verify =
          [=](const ConstView& result) {
            return verify_checksum(data, *result.as<std::uint32_t>(), algorithm);
          },
  };
}

}  // namespace ferry
