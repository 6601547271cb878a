#include <fmt/core.h>

#include "commands.hpp"

namespace ferry::cli {

Status run_kernels(const Arguments& arguments) {
  for (const std::string& path : Device(arguments.device).export_kernels(arguments.output)) {
    fmt::print("{}\n", path);
  }
  return kDone;
}

}  // namespace ferry::cli
