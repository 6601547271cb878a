#pragma once

#include <cstdint>
#include <string_view>

#include "ferry/array.hpp"

namespace ferry {

/// `sum32` adds the bytes modulo 2^32; `crc32` is zlib's.
enum class Algorithm : std::uint8_t { sum32, crc32 };

Algorithm parse_algorithm(std::string_view text);

/// The checksum of the bytes of `data` in row-major order. Waits for the device.
std::uint32_t checksum(const Queue& queue, const ConstView& data,
                       Algorithm algorithm = Algorithm::sum32);

/// The same into a single uint32, which may live on the device: then nothing waits.
void checksum(const Queue& queue, const ConstView& data, const View& result,
              Algorithm algorithm = Algorithm::sum32);

/// The checksum of two blocks, one after the other, from the checksum of each.
std::uint32_t combine(Algorithm algorithm, std::uint32_t first, std::uint32_t second,
                      std::int64_t second_bytes);

}  // namespace ferry
