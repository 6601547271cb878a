#include <array>
#include <numeric>
#include <span>

#include "backends/reference/reference.hpp"

namespace ferry::reference {
namespace {

/// What eight steps of the division by the CRC-32 polynomial do to each byte.
constexpr std::array<std::uint32_t, 256> kRemainders = [] {
  std::array<std::uint32_t, 256> remainders{};
  std::iota(remainders.begin(), remainders.end(), 0U);
  for (std::uint32_t& value : remainders) {
    for (int bit = 0; bit < 8; ++bit) value = (value >> 1) ^ (value % 2 == 1 ? 0xedb88320U : 0U);
  }
  return remainders;
}();

}  // namespace

void checksum(const backend::ChecksumCall& call) {
  const std::span bytes(call.data, call.size);
  if (call.algorithm == Algorithm::sum32) {
    *call.result = std::accumulate(bytes.begin(), bytes.end(), 0U);
    return;
  }
  std::uint32_t crc = ~0U;
  for (const std::uint8_t byte : bytes) crc = kRemainders[(crc ^ byte) & 0xff] ^ (crc >> 8);
  *call.result = ~crc;
}

}  // namespace ferry::reference
