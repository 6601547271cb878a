#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "ferry/bench.hpp"

namespace ferry {
namespace {

std::string three_digits(double value) {
  return fmt::format("{:.{}f}", value, (value < 99.95 ? 1 : 0) + (value < 9.995 ? 1 : 0));
}

std::string duration(double seconds) {
  if (seconds >= 1) return three_digits(seconds) + " s";
  if (seconds >= 1e-3) return three_digits(seconds * 1e3) + " ms";
  return three_digits(seconds * 1e6) + " us";
}

std::string rate(double amount, double seconds, std::string_view unit) {
  const double giga = amount / seconds * 1e-9;
  return giga >= 1000 ? fmt::format("{} T{}/s", three_digits(giga / 1000), unit)
                      : fmt::format("{} G{}/s", three_digits(giga), unit);
}

std::string rates(const Report& report) {
  const double seconds = report.timeline.seconds(Phase::kernel);
  if (seconds <= 0) return "no work";
  std::string text = rate(report.work.bytes, seconds, "B");
  if (report.work.operations > 0) text += ", " + rate(report.work.operations, seconds, "op");
  return text;
}

std::string verdict_lines(const Verdict& verdict) {
  const std::string scope =
      fmt::format("{} {}value{}", verdict.checked, verdict.sampled ? "sampled " : "",
                  verdict.checked == 1 ? "" : "s");
  if (verdict.passed()) return fmt::format("  verified: {} within bounds\n", scope);
  return fmt::format("  WRONG: {} failed checks on {}\n    {}\n", verdict.failures, scope,
                     fmt::join(verdict.differences, "\n    "));
}

}  // namespace

std::string to_summary(const Report& report) {
  std::vector<std::string> phases;
  for (const Phase phase : kPhases) {
    const double seconds = report.timeline.seconds(phase);
    if (seconds > 0) phases.push_back(fmt::format("{} {}", name_of(phase), duration(seconds)));
  }
  return fmt::format("{} on {}: {}\n  {}\n  total {}; kernel rate {}\n{}", report.workload,
                     report.device, report.description, fmt::join(phases, " | "),
                     duration(report.timeline.total()), rates(report),
                     report.verdict ? verdict_lines(*report.verdict) : "");
}

std::string to_table(std::span<const BenchResult> results) {
  using Row = std::array<std::string, 11>;
  std::vector<Row> rows{{"workload", "case", "device", "variant", "plan", "transfers", "cold",
                         "hot", "spread", "rate", "result"}};
  for (const auto& [report, variant, cold_seconds, samples] : results) {
    const Timeline& timeline = report.timeline;
    const double transfers = timeline.seconds(Phase::upload) + timeline.seconds(Phase::download);
    const double hot = timeline.seconds(Phase::kernel);
    const auto [fastest, slowest] = std::ranges::minmax(samples);
    rows.push_back({report.workload, report.description, report.device, variant,
                    duration(timeline.seconds(Phase::plan)),
                    transfers > 0 ? duration(transfers) : "-", duration(cold_seconds),
                    duration(hot),
                    hot > 0 ? fmt::format("{:.0f}%", 100 * (slowest - fastest) / hot) : "-",
                    rates(report), report.failures() == 0 ? "right" : "WRONG"});
  }
  std::array<std::size_t, Row().size()> widths{};
  for (const Row& row : rows) {
    for (std::size_t i = 0; i + 1 < row.size(); ++i) {
      widths[i] = std::max(widths[i], row[i].size() + 2);
    }
  }
  std::string table;
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) table += fmt::format("{:{}}", row[i], widths[i]);
    table += '\n';
  }
  return table;
}

}  // namespace ferry
