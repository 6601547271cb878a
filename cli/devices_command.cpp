#include <fmt/format.h>

#include "commands.hpp"

namespace ferry::cli {

Status run_devices(const Arguments& arguments) {
  const std::vector<DeviceInfo> list = devices();
  if (arguments.json) {
    fmt::print("{}\n", to_json(list));
    return kDone;
  }
  for (const DeviceInfo& info : list) {
    fmt::print("{:11}{}{}\n", info.name, info.available ? "" : "not available: ", info.description);
    if (!info.available) continue;
    for (const std::string_view workload : kWorkloads) {
      const std::vector<std::string> variants = Device(info.name).variants(workload);
      if (variants.size() > 1) {
        fmt::print("{:11}{} variants: {}\n", "", workload, fmt::join(variants, ", "));
      }
    }
  }
  return kDone;
}

}  // namespace ferry::cli
