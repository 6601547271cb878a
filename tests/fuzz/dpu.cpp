// The DPU toolchain's binaries, printf formats, profiles and compiler options.

#include <zlib.h>

#include <ranges>

#include "compiler/options.hpp"
#include "emulator/memory.hpp"
#include "emulator/print.hpp"
#include "host/error.hpp"
#include "host/profile.hpp"
#include "targets.hpp"

namespace ferry::fuzz {
namespace {

using namespace dpusdk;

/// Mutations would never get past a CRC.
Bytes with_header(std::string_view body) {
  const std::array<std::uint32_t, 2> numbers{
      1, static_cast<std::uint32_t>(
             crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size()))};
  const std::string file =
      fmt::format("FERRYDPU{}{}",
                  std::string_view(reinterpret_cast<const char*>(&numbers), sizeof numbers), body);
  return {file.begin(), file.end()};
}

/// The format starts the input, and its arguments are whatever follows its first zero.
bool is_format(const Dpu& dpu, std::string_view bytes) {
  bytes = bytes.substr(0, kWramBytes - kWramStart);
  std::ranges::fill(dpu.wram(), 0);
  std::ranges::copy(bytes, dpu.wram().begin() + kWramStart);
  const std::size_t length = std::min(bytes.size(), bytes.find('\0'));
  return takes<Fault>([&] { print(dpu, kWramStart, kWramStart + length); }) &&
         bytes.starts_with('%');
}

bool is_command(std::string_view bytes) {
  std::vector<std::string_view> arguments;
  for (const auto word : std::views::split(bytes, ' ')) {
    arguments.emplace_back(word.begin(), word.end());
  }
  return takes<std::runtime_error>([&] { parse_options(arguments); }) && bytes.starts_with('-');
}

}  // namespace

bool dpu(std::string_view bytes) {
  static const Dpu dpu;
  const auto load = [&](const Bytes& file) {
    // Its code is the host's own, and is trusted as any program is. So it is not loaded.
    return takes<std::invalid_argument>([&] { dpu.set_variables(decode(file)); });
  };
  bool is_taken = load({bytes.begin(), bytes.end()});
  is_taken |= load(with_header(bytes));
  is_taken |= is_format(dpu, bytes);
  is_taken |= takes<Failure>([&] { parse_profile(std::string(bytes).c_str()); });
  is_taken |= is_command(bytes);
  return is_taken;
}

}  // namespace ferry::fuzz
