#include <fmt/core.h>

#include "ferry/job.hpp"
#include "io/input_file.hpp"
#include "measure/staged_job.hpp"

namespace ferry {

void Report::add(const Work& more, const std::optional<Verdict>& judged) {
  work.operations += more.operations;
  work.bytes += more.bytes;
  if (!judged) return;
  if (!verdict) verdict.emplace();
  verdict->merge(*judged);
}

Array run(const Job& job, const Device& device, const RunOptions& options, Report& report) {
  StagedJob staged(job, device, options.variant, report);
  staged.upload(report.timeline);
  staged.compute(report.timeline);
  Array result = staged.download(report.timeline);
  std::optional<Verdict> verdict;
  if (options.verify) {
    verdict = report.timeline.measure(Phase::verify, [&] { return job.verify(result); });
  }
  report.add(job.work, verdict);
  return result;
}

std::uint32_t checksum_file(const std::string& path, Algorithm algorithm, const Device& device,
                            const RunOptions& options, Report& report) {
  // A block that stays in the cache suits the CPU; a device needs few, large transfers.
  const std::int64_t block_bytes = device.uses_host_memory() ? 512 << 10 : 16 << 20;
  const Array block({DType::u8, {block_bytes}});
  InputFile file = path == "-" ? InputFile::standard_input() : InputFile(path);
  std::uint32_t total = 0;
  std::int64_t filled = block_bytes;
  while (filled == block_bytes) {
    filled =
        report.timeline.measure(Phase::read, [&] { return file.read(block.data, block_bytes); });
    const Job job = checksum_job({block, block.slice(0, 0, filled)}, algorithm);
    const Array result = run(job, device, options, report);
    total = combine(algorithm, total, *result.as<std::uint32_t>(), filled);
  }
  report.description = fmt::format("{:.0f} bytes", report.work.bytes);
  return total;
}

}  // namespace ferry
