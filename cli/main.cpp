#include <fmt/core.h>

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "commands.hpp"
#include "ferry/trace.hpp"
#include "ranks.hpp"

namespace ferry::cli {
namespace {

Status dispatch(const Arguments& arguments) {
  if (arguments.command == "sobel") return run_sobel(arguments);
  if (arguments.command == "checksum") return run_checksum(arguments);
  if (arguments.command == "bench") return run_bench(arguments);
  if (arguments.command == "compare") return run_compare(arguments);
  if (arguments.command == "check") return run_check(arguments);
  if (arguments.command == "kernels") return run_kernels(arguments);
  if (arguments.command == "devices") return run_devices(arguments);
  return run_array_command(arguments);
}

Status run_command(int argc, const char* const* argv) {
  std::optional<Arguments> arguments = parse_arguments(argc, argv);
  if (!arguments) return kDone;
  settle_ranks(*arguments);
  set_threads(arguments->threads);
  if (arguments->trace.empty()) return dispatch(*arguments);
  Trace trace(arguments->trace);
  const Status status = dispatch(*arguments);
  trace.finish();
  return status;
}

}  // namespace
}  // namespace ferry::cli

int main(int argc, char** argv) {
  using namespace ferry::cli;
  ferry::remove_unfinished_files_on_signals();
  try {
    const Status status = on_every_rank([&] { return run_command(argc, argv); });
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      throw std::system_error(errno, std::generic_category(), "standard output: cannot write");
    }
    return status;
  } catch (const ferry::DeviceError& error) {
    // Not on one line, since it may hold a build log.
    fmt::print(stderr, "ferry: {}\n", error.what());
    return kDeviceFailed;
  } catch (const std::bad_alloc&) {
    print_error("the job needs more memory than this machine has");
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  return kBadInput;
}
