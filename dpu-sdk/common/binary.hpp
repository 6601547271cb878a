#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace dpusdk {

using Bytes = std::vector<std::uint8_t>;

/// A range of the DPU's address space.
struct Region {
  std::uint32_t address = 0;
  std::uint32_t size = 0;
};

/// What loading puts at the start of a memory's variables.
struct Segment {
  Region region;
  /// Zeros follow, to the end of the region.
  Bytes data;
};

/// The variable in which loading puts the clock's rate.
inline constexpr const char* kClockRateSymbol = "CLOCKS_PER_SEC";

/// A linked DPU program. docs/dpu-sdk.md describes its file.
struct Binary {
  /// One for each tasklet.
  std::vector<Region> stacks;
  std::map<std::string, Region> symbols;
  Segment wram;
  Segment mram;
  /// "file:line"
  std::vector<std::string> sites;
  /// A shared library for the host, which defines `kEntryName`.
  Bytes code;
};

Bytes encode(const Binary& binary);

/// Throws std::invalid_argument, with the reason, for a file that this machine cannot run.
Binary decode(std::span<const std::uint8_t> file);

/// Throws std::system_error.
Bytes read_file(const std::string& path);

}  // namespace dpusdk
