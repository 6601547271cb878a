#include <fmt/core.h>

#include <array>
#include <map>

#include "ferry/bench.hpp"
#include "io/input_file.hpp"
#include "measure/json.hpp"
#include "measure/statistics.hpp"
#include "measure/text.hpp"

namespace ferry {
namespace {

constexpr std::array kKinds{"same", "faster", "slower", "wrong", "added", "removed"};

struct Measurement {
  std::string name;
  std::vector<double> samples;
  bool is_right;
};

/// Unlike `Json`, this finds a key quickly, and copies nothing as an object grows.
using ParsedJson = nlohmann::json;

ParsedJson parse(std::string_view text) {
  constexpr int kDeepest = 8;
  return ParsedJson::parse(text, [](int depth, ParsedJson::parse_event_t, const ParsedJson&) {
    if (depth > kDeepest)
      fail("expected the output of 'ferry bench --json', but it is nested too deeply");
    return true;
  });
}

Measurement to_measurement(const ParsedJson& result) {
  const auto text = [&](const char* key) { return result.at(key).get<std::string>(); };
  Measurement measurement{fmt::format("{} {} on {}, {}", text("workload"), text("case"),
                                      text("device"), text("variant")),
                          result.at("samples"), result.at("verified") != false};
  if (measurement.samples.empty() || std::ranges::min(measurement.samples) < 0) {
    fail("expected times of zero or more for {}", shown(measurement.name));
  }
  return measurement;
}

std::vector<Measurement> read_measurements(const std::string& path) {
  const Array bytes = InputFile(path).read_rest();
  return within(path, [&] {
    try {
      const ParsedJson file = parse(text_of(bytes));
      if (file.at("format").get<double>() > kFormat) {
        fail("format {} is from a later ferry; this one reads format {}", file["format"].dump(),
             kFormat);
      }
      std::vector<Measurement> measurements;
      for (const ParsedJson& result : file.at("results"))
        measurements.push_back(to_measurement(result));
      return measurements;
    } catch (const Json::exception& error) {
      const std::string_view reason = error.what();
      fail("expected the output of 'ferry bench --json', but {}",
           printable(reason.substr(reason.find(' ') + 1), 200));
    }
  });
}

/// The lower quartile of each fifth of a run. Neighbouring samples share the machine's state, so
/// only these show how far it drifts.
std::vector<double> stretches_of(const std::vector<double>& samples) {
  const std::int64_t size = std::ssize(samples);
  const std::int64_t count = std::min<std::int64_t>(5, size);
  std::vector<double> stretches(count);
  for (std::int64_t i = 0; i < count; ++i) {
    stretches[i] = quantile(
        {samples.begin() + size * i / count, samples.begin() + size * (i + 1) / count}, 0.25);
  }
  return stretches;
}

/// Other work on the machine only ever adds time, so a real change moves the quick runs as well as
/// the median. Two runs drift further apart than one does within itself, hence the margin.
bool is_slower(const std::vector<double>& these, const std::vector<double>& those,
               double threshold) {
  const auto has_moved = [&](double share) {
    return quantile(these, share) > (1 + threshold) * quantile(those, share);
  };
  return has_moved(0.1) && has_moved(0.5) &&
         std::ranges::min(stretches_of(these)) >
             (1 + threshold / 2) * std::ranges::max(stretches_of(those));
}

Change change_between(const Measurement& before, const Measurement& after, double threshold) {
  Change change{after.name, Change::same, median(before.samples), median(after.samples)};
  if (is_slower(after.samples, before.samples, threshold)) change.kind = Change::slower;
  if (is_slower(before.samples, after.samples, threshold)) change.kind = Change::faster;
  if (!after.is_right) change.kind = Change::wrong;
  return change;
}

}  // namespace

std::vector<Change> compare_benchmarks(const std::string& old_path, const std::string& new_path,
                                       double threshold) {
  if (!(threshold >= 0)) fail("compare: expected a threshold of zero or more");
  const std::vector<Measurement> old = read_measurements(old_path);
  // A name that stands several times is paired in order.
  std::multimap<std::string_view, const Measurement*> unmatched;
  for (const Measurement& before : old) unmatched.emplace(before.name, &before);
  std::vector<Change> changes;
  for (const Measurement& after : read_measurements(new_path)) {
    const auto before = unmatched.lower_bound(after.name);
    if (before == unmatched.end() || before->first != after.name) {
      changes.push_back(
          {after.name, after.is_right ? Change::added : Change::wrong, 0, median(after.samples)});
      continue;
    }
    changes.push_back(change_between(*before->second, after, threshold));
    unmatched.erase(before);
  }
  if (unmatched.size() == old.size()) {
    fail("{} and {} have no result in common", old_path, new_path);
  }
  for (const auto& [name, before] : unmatched) {
    changes.push_back({before->name, Change::removed, median(before->samples), 0});
  }
  return changes;
}

std::string to_json(std::span<const Change> changes) {
  Json list = Json::array();
  for (const Change& change : changes) {
    list.push_back({{"name", change.name},
                    {"change", kKinds.at(change.kind)},
                    {"old_seconds", change.old_seconds},
                    {"new_seconds", change.new_seconds}});
  }
  return to_text({{"format", kFormat},
                  {"regressions", std::ranges::count_if(changes, &Change::is_regression)},
                  {"changes", list}});
}

std::string to_table(std::span<const Change> changes) {
  std::vector<Row> rows{{"old", "new", "time", "change", "result"}};
  for (const Change& change : changes) {
    const auto cell = [](double seconds) { return seconds > 0 ? duration(seconds) : ""; };
    const bool has_both = change.old_seconds > 0 && change.new_seconds > 0;
    rows.push_back(
        {cell(change.old_seconds), cell(change.new_seconds),
         has_both ? fmt::format("{:+.0f}%", 100 * (change.new_seconds / change.old_seconds - 1))
                  : "",
         fmt::format("{}{}", change.is_regression() ? "REGRESSION: " : "", kKinds.at(change.kind)),
         change.name});
  }
  return aligned(rows);
}

}  // namespace ferry
