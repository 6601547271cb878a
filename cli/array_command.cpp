#include <future>

#include "commands.hpp"
#include "ferry/choice.hpp"
#include "jobs.hpp"
#include "ranks.hpp"

namespace ferry::cli {
namespace {

ArrayFormat output_format(const Arguments& arguments) {
  const std::optional<ArrayFormat> named = array_format(arguments.output);
  // Parboil writes its own format under any name.
  if (arguments.parboil && (!named || !std::filesystem::path(arguments.output).has_extension())) {
    return ArrayFormat::parboil_output;
  }
  if (named) return *named;
  throw InputError(arguments.output +
                   ": unknown output format; expected .npy, .mtx, .txt, .out or .bin");
}

/// A GPU takes as long to start as large files take to read, so it starts meanwhile.
Job read_and_start(const Arguments& arguments, const Device& device, Timeline& timeline) {
  std::future<Queue> starting =
      std::async(device.uses_host_memory() ? std::launch::deferred : std::launch::async,
                 [&] { return Timeline().measure(Phase::start, [&] { return Queue(device); }); });
  Job job = timeline.measure(Phase::read, [&] { return read_job(arguments.command, arguments); });
  timeline.measure(Phase::start, [&] { starting.get(); });
  return job;
}

}  // namespace

Status run_array_command(const Arguments& arguments) {
  const ArrayFormat format = output_format(arguments);
  if (launched_ranks() != nullptr) return run_array_command_on_ranks(arguments, format);
  Report report;
  const Device device = open_device(arguments, report);
  const Job job = read_and_start(arguments, device, report.timeline);
  // A named variant is one device's kernel.
  const Array result = arguments.device == "auto" && arguments.variant == "auto"
                           ? run_where_quickest(job, arguments.verify, report)
                           : run(job, device, {arguments.variant, arguments.verify}, report);
  if (report.failures() == 0) {
    report.timeline.measure(Phase::write, [&] {
      if (!arguments.output.empty()) return write_array(arguments.output, result, format);
      if (!arguments.json) print_array(result);
    });
  }
  return print_report(arguments, report);
}

}  // namespace ferry::cli
