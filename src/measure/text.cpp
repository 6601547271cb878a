#include "measure/text.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace ferry {

std::string three_digits(double value) {
  return fmt::format("{:.{}f}", value, (value < 99.95 ? 1 : 0) + (value < 9.995 ? 1 : 0));
}

std::string duration(double seconds) {
  if (seconds >= 1) return three_digits(seconds) + " s";
  if (seconds >= 1e-3) return three_digits(seconds * 1e3) + " ms";
  return three_digits(seconds * 1e6) + " us";
}

namespace {

std::string rate(double amount, double seconds, std::string_view unit) {
  const double per_second = amount / seconds;
  const auto [prefix, factor] = per_second >= 1e12  ? std::pair{'T', 1e12}
                                : per_second >= 1e9 ? std::pair{'G', 1e9}
                                                    : std::pair{'M', 1e6};
  return fmt::format("{} {}{}/s", three_digits(per_second / factor), prefix, unit);
}

}  // namespace

std::string rates(const Report& report) {
  const double seconds = report.timeline.seconds(Phase::kernel);
  if (seconds <= 0) return "no work";
  std::string text = rate(report.work.bytes, seconds, "B");
  if (report.work.operations > 0) text += ", " + rate(report.work.operations, seconds, "op");
  return text;
}

std::vector<Row> without_empty_columns(std::vector<Row> rows) {
  for (std::ptrdiff_t column = std::ssize(rows.front()) - 1; column >= 0; --column) {
    const auto fills = [&](const Row& row) { return row.size() > 1 && !row[column].empty(); };
    if (std::any_of(rows.begin() + 1, rows.end(), fills)) continue;
    for (Row& row : rows) {
      if (row.size() > 1) row.erase(row.begin() + column);
    }
  }
  return rows;
}

std::string aligned(const std::vector<Row>& table) {
  const std::vector<Row> rows = without_empty_columns(table);
  std::vector<std::size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (std::size_t i = 0; i + 1 < row.size(); ++i) {
      widths[i] = std::max(widths[i], row[i].size() + 2);
    }
  }
  std::string text;
  for (const Row& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) line += fmt::format("{:{}}", row[i], widths[i]);
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

}  // namespace ferry
