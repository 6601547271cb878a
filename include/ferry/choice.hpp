#pragma once

#include <functional>
#include <optional>
#include <string>

#include "ferry/job.hpp"

// What "auto" means where a job is known; see docs/auto.md.
namespace ferry {

/// What a call asks of a device.
struct Demand {
  DType dtype = DType::f32;
  double operations = 0;
  /// The call's inputs and result.
  double moved_bytes = 0;
  /// The matrix or weights of its plan.
  double planned_bytes = 0;
  /// So many calls share the cost of uploading the plan. None shares that of starting a device.
  double calls = 1;
  /// The device that holds any of the call's arrays.
  std::optional<Device> home = {};
  /// False if a call that failed halfway may have overwritten its own input.
  bool can_be_repeated = true;
};

/// Of running the job once, plan and all.
Demand demand_of(const Job& job);

struct Choice {
  Device device;
  /// Expected times. The first is absent if the data's place or a failure decided.
  std::optional<double> cpu_seconds = {};
  struct Rival {
    std::string name;
    double seconds = 0;
    /// The part of those that starting it takes.
    double start_seconds = 0;
    /// Whether they come from earlier calls of about this size.
    bool is_timed = false;
  };
  /// The quickest GPU, if any came into question.
  std::optional<Rival> gpu = {};
  bool cpu_is_timed = false;
  /// Whether the device is thought to be the slower, and gets the call so that it can be timed.
  bool is_trial = false;
  /// The error, if the CPU stands in for a GPU that failed.
  std::string gpu_failure = {};
};

/// The CPU or GPU that is expected to finish first. It starts no device.
Choice choose_device(const Demand& demand);

/// Calls `work`, which does the job on the chosen device, and learns from its time for later
/// choices. If it throws DeviceError on a GPU, it is called again for the CPU.
void call_where_quickest(const Demand& demand, const std::function<void(const Choice&)>& work);

/// `run`, through `call_where_quickest`. The report gives the reason.
Array run_where_quickest(const Job& job, bool verify, Report& report);

/// The reason, such as "the data is on cuda:0".
std::string to_string(const Choice& choice);

}  // namespace ferry
