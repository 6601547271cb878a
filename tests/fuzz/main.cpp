// The name that the program is run by picks a target. libFuzzer has a `main` of its own; without
// it, each file that is named is tried once.

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <map>

#include "io/input_file.hpp"
#include "targets.hpp"

namespace ferry::fuzz {
namespace {

bool run_target(std::string_view bytes) {
  static const auto target =
      std::map<std::string, bool (*)(std::string_view)>{
          {"matrix", matrix}, {"array", array},     {"model", model}, {"members", members},
          {"image", image},   {"results", results}, {"ranks", ranks}, {"words", words},
#ifdef FERRY_FUZZ_DPU
          {"dpu", dpu},
#endif
      }
          .at(program_invocation_short_name);
  return target(bytes);
}

}  // namespace

std::string as_file(std::string_view bytes) {
  static const int descriptor = memfd_create("input", 0);
  if (ftruncate(descriptor, 0) != 0 ||
      pwrite(descriptor, bytes.data(), bytes.size(), 0) != std::ssize(bytes))
    std::abort();
  return fmt::format("/proc/self/fd/{}", descriptor);
}

}  // namespace ferry::fuzz

#ifdef FERRY_LIBFUZZER

/// Sizes that a file may rightly claim would take the time; they fail as on a small machine.
extern "C" const char* __asan_default_options() {
  return "allocator_may_return_null=1:max_allocation_size_mb=32";
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  ferry::fuzz::run_target({reinterpret_cast<const char*>(data), size});
  return 0;
}

#else

int main(int count, char** paths) {
  for (const char* path : std::span(paths, count).subspan(1)) {
    fmt::print("{} ", path);
    std::fflush(stdout);
    const ferry::Array bytes = ferry::InputFile(path).read_rest();
    fmt::print("{}\n", ferry::fuzz::run_target(text_of(bytes)) ? "taken" : "refused");
  }
}

#endif
