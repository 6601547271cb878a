#include <fmt/core.h>

#include <array>
#include <filesystem>
#include <map>

#include "ferry/bench.hpp"
#include "io/input_file.hpp"
#include "measure/json.hpp"
#include "measure/statistics.hpp"
#include "measure/text.hpp"
#include "runtime/arithmetic.hpp"

namespace ferry {
namespace {

constexpr std::array kKinds{"same", "faster", "slower", "wrong", "added", "removed"};

struct Measurement {
  std::string name;
  std::vector<double> samples;
  bool is_right;
  /// The lower quartile of each stretch of the samples. Neighbours share the machine's state, so
  /// only these show how far it drifts.
  std::vector<double> stretches = {};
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

void add_run(Measurement& total, const Measurement& run, std::int64_t stretches) {
  const std::int64_t size = std::ssize(run.samples);
  const std::int64_t count = std::min(stretches, size);
  const auto start = [&](std::int64_t i) { return run.samples.begin() + size * i / count; };
  for (std::int64_t i = 0; i < count; ++i) {
    total.stretches.push_back(quantile({start(i), start(i + 1)}, 0.25));
  }
  total.samples.insert(total.samples.end(), run.samples.begin(), run.samples.end());
  total.is_right = total.is_right && run.is_right;
}

/// The file, or a folder's JSON files.
std::vector<std::string> runs_at(const std::string& path) {
  std::error_code reported_by_the_read;
  const std::filesystem::directory_iterator folder(path, reported_by_the_read);
  if (reported_by_the_read) return {path};
  std::vector<std::string> files;
  for (const std::filesystem::directory_entry& entry : folder) {
    if (lower_case(entry.path().extension().string()) == ".json") files.push_back(entry.path());
  }
  if (files.empty()) fail("{}: the folder holds no .json file", path);
  std::ranges::sort(files);
  return files;
}

/// A name, and how often it stood before in its file.
using Key = std::pair<std::string, int>;

/// The results of one or more runs of a build.
struct Side {
  explicit Side(const std::string& path) {
    constexpr std::int64_t kFewestStretches = 5;
    const std::vector<std::string> files = runs_at(path);
    for (const std::string& file : files) {
      std::map<std::string, int> seen;
      for (const Measurement& run : read_measurements(file)) {
        const Key key{run.name, seen[run.name]++};
        const auto [total, is_new] = results.try_emplace(key, Measurement{run.name, {}, true});
        if (is_new) order.push_back(key);
        add_run(total->second, run, divide_up(kFewestStretches, std::ssize(files)));
      }
    }
  }

  std::map<Key, Measurement> results;
  std::vector<Key> order;
};

/// Other work on the machine only ever adds time, so a real change moves the quick runs as well as
/// the median. Two runs drift further apart than one does within itself, hence the margin.
bool is_slower(const Measurement& these, const Measurement& those, double threshold) {
  const auto has_moved = [&](double share) {
    return quantile(these.samples, share) > (1 + threshold) * quantile(those.samples, share);
  };
  return has_moved(0.1) && has_moved(0.5) &&
         std::ranges::min(these.stretches) >
             (1 + threshold / 2) * std::ranges::max(those.stretches);
}

Change change_between(const Measurement& before, const Measurement& after, double threshold) {
  Change change{after.name, Change::same, median(before.samples), median(after.samples)};
  if (is_slower(after, before, threshold)) change.kind = Change::slower;
  if (is_slower(before, after, threshold)) change.kind = Change::faster;
  if (!after.is_right) change.kind = Change::wrong;
  return change;
}

}  // namespace

std::vector<Change> compare_benchmarks(const std::string& old_path, const std::string& new_path,
                                       double threshold) {
  if (!(threshold >= 0)) fail("compare: expected a threshold of zero or more");
  Side old(old_path);
  const Side latest(new_path);
  std::vector<Change> changes;
  for (const Key& key : latest.order) {
    const Measurement& after = latest.results.at(key);
    if (const auto before = old.results.extract(key)) {
      changes.push_back(change_between(before.mapped(), after, threshold));
    } else {
      changes.push_back(
          {after.name, after.is_right ? Change::added : Change::wrong, 0, median(after.samples)});
    }
  }
  if (old.results.size() == old.order.size()) {
    fail("{} and {} have no result in common", old_path, new_path);
  }
  for (const auto& [key, before] : old.results) {
    changes.push_back({before.name, Change::removed, median(before.samples), 0});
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
