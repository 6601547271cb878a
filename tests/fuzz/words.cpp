// The names of devices and activations, the sizes of benchmarks, and the OpenCL cache's entries.

#include <fstream>

#include "../../cli/jobs.hpp"
#include "backends/opencl/crc.hpp"
#include "backends/opencl/program_cache.hpp"
#include "targets.hpp"

namespace ferry::fuzz {
namespace {

/// Larger inputs would take the time, and `expand_size` reads numbers in the same way.
bool names_tiny_inputs(std::string_view size) {
  const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
  const auto are_digits = [&](char first, char next) { return is_digit(first) && is_digit(next); };
  return size.size() < 40 && size.find_first_of("KMG") == size.npos &&
         std::ranges::adjacent_find(size, are_digits) == size.end();
}

bool is_size(const std::string& text) {
  bool is_taken =
      takes<InputError>([&] { cli::expand_size("gemm", text); }) && text.find("..") != text.npos;
  if (!names_tiny_inputs(text)) return is_taken;
  for (const std::string_view workload : kWorkloads) {
    is_taken |= takes<InputError>([&] { cli::generate_job(std::string(workload), text, {}); });
  }
  return is_taken;
}

/// The cache is kept in the working folder.
bool is_cache_entry(std::string_view entry) {
  static const std::filesystem::path kFile = [] {
    setenv("XDG_CACHE_HOME", std::filesystem::current_path().c_str(), 1);
    opencl::store_in_cache("key", "binary");
    return "ferry/opencl/" + opencl::crc_digits("key");
  }();
  std::fstream(kFile, std::ios::in | std::ios::out) << entry;
  std::filesystem::resize_file(kFile, entry.size());
  const std::optional<std::string> binary = opencl::find_in_cache("key");
  if (binary && entry != "key" + *binary + opencl::crc_digits("key" + *binary)) {
    throw std::logic_error("a damaged entry was found in the cache");
  }
  return binary.has_value();
}

}  // namespace

bool words(std::string_view bytes) {
  bool is_taken = takes<InputError, DeviceError>([&] { static_cast<void>(Device(bytes)); });
  is_taken |= takes<InputError>([&] { Activation::parse(bytes); });
  is_taken |= is_size(std::string(bytes));
  is_taken |= is_cache_entry(bytes);
  return is_taken;
}

}  // namespace ferry::fuzz
