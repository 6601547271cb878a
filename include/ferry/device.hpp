#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ferry {

namespace backend {
class Device;
}

/// A processor that runs the workloads. Copies are cheap and name the same device.
class Device {
 public:
  /// Opens "auto", "cpu", "reference" or "cuda[:N]", loading only that back end.
  /// Throws InputError for an unknown name and DeviceError for a device that is absent.
  explicit Device(std::string_view name = "auto");
  explicit Device(backend::Device& implementation) : implementation_(&implementation) {}

  /// The full name, such as "cuda:0".
  [[nodiscard]] const std::string& name() const;
  /// The hardware, such as "NVIDIA H100 80GB HBM3, 132 multiprocessors, 79 GiB".
  [[nodiscard]] std::string description() const;
  /// Whether kernels work on host memory in place, so that nothing is transferred.
  [[nodiscard]] bool uses_host_memory() const;
  /// The kernels that can be asked for by name. The first is "auto".
  [[nodiscard]] std::vector<std::string> variants(std::string_view workload) const;

  [[nodiscard]] backend::Device& implementation() const { return *implementation_; }
  bool operator==(const Device&) const = default;

 private:
  backend::Device* implementation_;
};

struct DeviceInfo {
  std::string name;
  bool available = false;
  /// The hardware, or why the back end could not start.
  std::string description;
};

/// Every device of every installed back end.
std::vector<DeviceInfo> devices();

/// Limits the threads that ferry uses in this process. Zero means one per core.
void set_threads(int count);
int threads();

}  // namespace ferry
