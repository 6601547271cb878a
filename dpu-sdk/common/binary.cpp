#include "common/binary.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <array>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "common/hardware.hpp"

namespace dpusdk {

using Json = nlohmann::json;

// nlohmann::json finds these two by their names.
static void to_json(Json& json, const Region& region) {
  json = {{"address", region.address}, {"size", region.size}};
}

/// It must lie in WRAM or in MRAM.
static void from_json(const Json& json, Region& region) {
  const auto number = [&](const char* key) {
    return std::min<std::uint64_t>(json.at(key).get_ref<const std::uint64_t&>(), kCodeBase);
  };
  const std::uint64_t address = number("address");
  const std::uint64_t size = number("size");
  if (address + size > (address < kMramBase ? kWramBytes : kMramBase + kMramBytes)) {
    throw std::invalid_argument("the binary has a symbol or a segment outside the DPU's memories");
  }
  region = {static_cast<std::uint32_t>(address), static_cast<std::uint32_t>(size)};
}

namespace {

struct Header {
  std::array<char, 8> magic{'F', 'E', 'R', 'R', 'Y', 'D', 'P', 'U'};
  std::uint32_t version = 1;
  /// The CRC-32 of the rest. Damaged code would crash the process that loads it.
  std::uint32_t checksum = 0;
};

std::uint32_t checksum_of(std::span<const std::uint8_t> body) {
  return crc32_z(0, body.data(), body.size());
}

Json pack(const Segment& segment) {
  return {{"region", segment.region}, {"data", Json::binary(segment.data)}};
}

Segment unpack(const Json& segment) {
  return {segment.at("region"), segment.at("data").get_binary()};
}

/// The emulator relies on these.
void require_loadable(const Binary& binary) {
  const auto is_in_wram = [](const Region& region) { return region.address < kMramBase; };
  if (binary.stacks.empty() || binary.stacks.size() > kMaxTasklets) {
    throw std::invalid_argument(fmt::format("the binary has {} tasklets", binary.stacks.size()));
  }
  const auto rate = binary.symbols.find(kClockRateSymbol);
  if (!std::ranges::all_of(binary.stacks, is_in_wram) || !is_in_wram(binary.wram.region) ||
      is_in_wram(binary.mram.region) ||
      (rate != binary.symbols.end() && !is_in_wram(rate->second))) {
    throw std::invalid_argument("the binary has a stack or variables in the wrong memory");
  }
}

Binary parse(std::span<const std::uint8_t> body) try {
  const Json fields = Json::from_cbor(body.data(), body.data() + body.size());
  if (const std::string machine = fields.at("machine"); machine != DPU_SDK_MACHINE) {
    throw std::invalid_argument(
        fmt::format("the binary was built on {}, and this is {}", machine, DPU_SDK_MACHINE));
  }
  return {.stacks = fields.at("stacks"),
          .symbols = fields.at("symbols"),
          .wram = unpack(fields.at("wram")),
          .mram = unpack(fields.at("mram")),
          .sites = fields.at("sites"),
          .code = fields.at("code").get_binary()};
} catch (const Json::exception& reason) {
  throw std::invalid_argument(fmt::format("the binary is malformed: {}", reason.what()));
}

}  // namespace

Bytes encode(const Binary& binary) {
  Bytes file = Json::to_cbor({{"machine", DPU_SDK_MACHINE},
                              {"stacks", binary.stacks},
                              {"symbols", binary.symbols},
                              {"wram", pack(binary.wram)},
                              {"mram", pack(binary.mram)},
                              {"sites", binary.sites},
                              {"code", Json::binary(binary.code)}});
  const Header header{.checksum = checksum_of(file)};
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(&header);
  file.insert(file.begin(), bytes, bytes + sizeof header);
  return file;
}

Binary decode(std::span<const std::uint8_t> file) {
  const Header expected;
  Header header{.magic = {}};
  if (file.size() >= sizeof header) std::memcpy(&header, file.data(), sizeof header);
  if (header.magic != expected.magic) {
    throw std::invalid_argument(
        "not a binary of this SDK; build it from source with this dpu-upmem-dpurte-clang");
  }
  if (header.version > expected.version) {
    throw std::invalid_argument(fmt::format("the binary has format {}, and this SDK reads up to {}",
                                            header.version, expected.version));
  }
  const auto body = file.subspan(sizeof header);
  if (header.checksum != checksum_of(body)) {
    throw std::invalid_argument("the binary is damaged or cut short");
  }
  Binary binary = parse(body);
  require_loadable(binary);
  return binary;
}

Bytes read_file(const std::string& path) {
  std::error_code failure;
  const std::uintmax_t size = std::filesystem::file_size(path, failure);
  if (failure) throw std::system_error(failure, path);
  Bytes bytes(size);
  if (!std::ifstream(path).read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes))) {
    throw std::system_error(errno, std::generic_category(), path);
  }
  return bytes;
}

}  // namespace dpusdk
