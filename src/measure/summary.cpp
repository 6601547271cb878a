// The lines that describe one run to a person.

#include <fmt/format.h>

#include <algorithm>

#include "measure/text.hpp"

namespace ferry {
namespace {

std::string verdict_lines(const Verdict& verdict) {
  const std::string scope =
      fmt::format("{} {}value{}", verdict.checked, verdict.sampled ? "sampled " : "",
                  verdict.checked == 1 ? "" : "s");
  if (verdict.passed()) return fmt::format("  verified: {} within bounds\n", scope);
  return fmt::format("  WRONG: {} failed checks on {}\n    {}\n", verdict.failures, scope,
                     fmt::join(verdict.differences, "\n    "));
}

std::string share_line(const Timeline& timeline) {
  constexpr std::size_t kMostListed = 4;
  std::vector<Share> listed = timeline.shares;
  if (listed.empty()) return "";
  const double received = std::ranges::max(listed, {}, &Share::received_bytes).received_bytes;
  const bool lists_all = listed.size() <= kMostListed;
  if (!lists_all) {
    const auto [quickest, slowest] = std::ranges::minmax(listed, {}, &Share::seconds);
    listed = {quickest, slowest};
  }
  std::vector<std::string> times;
  times.reserve(listed.size());
  for (const Share& share : listed) times.push_back(share.name + " " + duration(share.seconds));
  return fmt::format(
      "  {} shares: {}; imbalance {:.0f}%{}\n", timeline.shares.size(),
      fmt::join(times, lists_all ? " | " : " to "), 100 * timeline.imbalance(),
      received > 0 ? fmt::format("; each received up to {:.3g} MB", received / 1e6) : "");
}

}  // namespace

std::string to_summary(const Report& report) {
  std::vector<std::string> phases;
  for (const Phase phase : kPhases) {
    const double seconds = report.timeline.seconds(phase);
    if (seconds <= 0) continue;
    const bool is_modelled = report.modelled && phase >= Phase::upload && phase <= Phase::download;
    phases.push_back(fmt::format("{} {}{}", name_of(phase), duration(seconds),
                                 is_modelled ? " (modelled)" : ""));
  }
  return fmt::format(
      "{} on {}: {}\n  {}\n{}  total {}; kernel rate {}\n{}{}", report.workload, report.device,
      report.description + (report.storage.empty() ? "" : "; " + report.storage),
      fmt::join(phases, " | "), share_line(report.timeline), duration(report.timeline.total()),
      rates(report), report.reason.empty() ? "" : "  chosen because " + report.reason + '\n',
      report.verdict ? verdict_lines(*report.verdict) : "");
}

}  // namespace ferry
