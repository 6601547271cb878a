#pragma once

#include <vector>

#include "ferry/job.hpp"

namespace ferry {

/// A job planned on a device. Each step of its trip can be repeated, and timed on its own.
class StagedJob {
 public:
  /// Starts the device and plans. Names the job in `report`, and records both steps there.
  StagedJob(const Job& job, const Device& device, const std::string& variant, Report& report);

  void upload(Timeline& timeline);
  void compute(Timeline& timeline);
  /// The result in host memory.
  Array download(Timeline& timeline);

 private:
  const Job& job_;
  Queue queue_;
  Job::Kernel kernel_;
  std::vector<Array> inputs_;
  Array result_;
  Array host_result_;
};

}  // namespace ferry
