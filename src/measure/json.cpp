#include <nlohmann/json.hpp>

#include "ferry/bench.hpp"

namespace ferry {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormat = 1;

Json object_of(const Report& report) {
  Json seconds;
  for (const Phase phase : kPhases) {
    seconds[std::string(name_of(phase))] = report.timeline.seconds(phase);
  }
  seconds["total"] = report.timeline.total();
  Json object{{"format", kFormat},
              {"workload", report.workload},
              {"case", report.description},
              {"device", report.device},
              {"verified", nullptr},
              {"modelled", false},
              {"operations", report.work.operations},
              {"bytes", report.work.bytes},
              {"seconds", seconds}};
  if (report.verdict) {
    object["verified"] = report.verdict->passed();
    object["sampled"] = report.verdict->sampled;
    object["differences"] = report.verdict->differences;
  }
  if (!report.files.empty()) object["files"] = Json::array();
  for (const Report::File& file : report.files) {
    object["files"].push_back({{"input", file.input}, {"result", file.result}});
  }
  return object;
}

/// File names need not be UTF-8, and JSON must be.
std::string text_of(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace

std::string to_json(const Report& report) { return text_of(object_of(report)); }

std::string to_json(std::span<const BenchResult> results) {
  Json list = Json::array();
  for (const BenchResult& result : results) {
    Json object = object_of(result.report);
    object["variant"] = result.variant;
    object["cold_seconds"] = result.cold_seconds;
    object["samples"] = result.samples;
    list.push_back(object);
  }
  return text_of({{"format", kFormat}, {"results", list}});
}

std::string to_json(std::span<const DeviceInfo> devices) {
  Json list = Json::array();
  for (const DeviceInfo& device : devices) {
    list.push_back({{"name", device.name},
                    {"available", device.available},
                    {device.available ? "description" : "reason", device.description}});
  }
  return text_of({{"format", kFormat}, {"devices", list}});
}

}  // namespace ferry
