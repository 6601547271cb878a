#include "ferry/checksum.hpp"

#include <zlib.h>

#include "runtime/fail.hpp"
#include "runtime/trip.hpp"

namespace ferry {

Algorithm parse_algorithm(std::string_view text) {
  if (text == "sum32") return Algorithm::sum32;
  if (text == "crc32") return Algorithm::crc32;
  fail("unknown algorithm '{}'; expected sum32 or crc32", text);
}

void checksum(const Queue& queue, const ConstView& data, const View& result, Algorithm algorithm) {
  Trip trip(queue, "checksum");
  const Spec single{DType::u32, result.size() == 1 ? result.shape : Dims{}};
  const backend::ChecksumCall call{trip.input(data, data.dtype, Layout::dense).as<std::uint8_t>(),
                                   data.bytes(), algorithm,
                                   trip.output(result, single, Layout::dense).as<std::uint32_t>()};
  trip.run([&](backend::Queue& stream) { stream.checksum(call); });
}

std::uint32_t checksum(const Queue& queue, const ConstView& data, Algorithm algorithm) {
  std::uint32_t result = 0;
  checksum(queue, data, View(&result, {}), algorithm);
  return result;
}

std::uint32_t combine(Algorithm algorithm, std::uint32_t first, std::uint32_t second,
                      std::int64_t second_bytes) {
  if (algorithm == Algorithm::sum32) return first + second;
  return static_cast<std::uint32_t>(crc32_combine(first, second, second_bytes));
}

}  // namespace ferry
