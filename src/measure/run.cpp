#include "ferry/job.hpp"
#include "runtime/backend.hpp"
#include "runtime/lanes.hpp"
#include "runtime/placement.hpp"

namespace ferry {

void Report::set_device(const Device& used) {
  device = used.name();
  modelled = used.is_modelled();
}

void Report::add(const Work& more, const std::optional<Verdict>& judged) {
  work.operations += more.operations;
  work.bytes += more.bytes;
  if (!judged) return;
  if (!verdict) verdict.emplace();
  verdict->merge(*judged);
}

Array run(const Job& job, const Device& device, const RunOptions& options, Report& report) {
  report.workload = job.workload;
  report.description = job.description;
  report.set_device(device);
  Timeline& timeline = report.timeline;
  const std::shared_ptr<Queue> lane = timeline.measure(Phase::start, [&] {
    device.implementation().build_kernels(job.workload, job.result.dtype);
    // Runs on several threads overlap if each has its own queue. Device arrays are in the order of
    // the default one.
    const bool stands_alone = std::ranges::none_of(job.inputs, on_device);
    return stands_alone ? borrow_queue(device) : std::make_shared<Queue>(device);
  });
  const Queue queue = lane->timed(timeline);
  const std::string variant =
      options.variant == "auto" ? job.variant_for_one_call : options.variant;
  const Job::Kernel kernel =
      timeline.measure(Phase::plan, [&] { return job.plan(queue, variant); });
  report.storage = kernel.storage;
  Array result(job.result);
  kernel(queue, job.inputs, result);
  std::optional<Verdict> verdict;
  if (options.verify) {
    verdict = timeline.measure(Phase::verify, [&] { return job.verify(result); });
  }
  report.add(job.work, verdict);
  return result;
}

}  // namespace ferry
