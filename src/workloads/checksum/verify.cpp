#include "ferry/verify.hpp"

#include <fmt/core.h>

namespace ferry {

Verdict verify_checksum(const ConstView& data, std::uint32_t result, Algorithm algorithm) {
  const std::uint32_t exact = checksum(Device("reference"), data, algorithm);
  Verdict verdict{.checked = 1, .differences = {}};
  if (result != exact) {
    verdict.fail(fmt::format("the checksum is {:08x}, expected {:08x}", result, exact));
  }
  return verdict;
}

}  // namespace ferry
