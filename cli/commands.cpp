// What all commands do alike.

#include "commands.hpp"

#include <fmt/core.h>

#include <cstdio>

namespace ferry::cli {

void print_error(std::string_view message) {
  std::string line = "ferry: ";
  for (const char letter : message) line += letter == '\n' || letter == '\r' ? ' ' : letter;
  std::fputs((line + '\n').c_str(), stderr);
}

Device open_device(const std::string& name, const Arguments& arguments) {
  const Device device(name);
  for (const std::string& path : arguments.kernel_binaries) device.load_kernel_binary(path);
  return device;
}

Device open_device(const Arguments& arguments, Report& report) {
  const Device device = report.timeline.measure(
      Phase::start, [&] { return open_device(arguments.device, arguments); });
  report.workload = arguments.command;
  report.set_device(device);
  return device;
}

Status print_report(const Arguments& arguments, const Report& report) {
  const bool wrong = report.failures() > 0;
  if (arguments.json) fmt::print("{}\n", to_json(report));
  std::fflush(stdout);
  if (wrong || !(arguments.quiet || arguments.json)) fmt::print(stderr, "{}", to_summary(report));
  return wrong ? kWrongResult : kDone;
}

}  // namespace ferry::cli
