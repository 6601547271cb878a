#include "ferry/files.hpp"
#include "measure/files/pipeline.hpp"

namespace ferry {
namespace {

struct Input {
  const std::string* name = nullptr;
  Report report;
  std::optional<InputError> failure;
};

/// A pipe may be named twice, and then only its first reader gets the data.
bool must_take_turn(const std::string& name) {
  std::error_code missing;
  return name == "-" || std::filesystem::is_other(name, missing);
}

}  // namespace

void for_each_file(std::span<const std::string> inputs, const Device& device, const FileWork& work,
                   const FileDone& done, Report& report) {
  // Here, so that no file's threads stand waiting for it.
  report.timeline.measure(Phase::start, [&] { return Queue(device); });
  const auto work_once = [&](Input& input) {
    try {
      if (input.name != nullptr) work(*std::exchange(input.name, nullptr), input.report);
    } catch (const InputError& error) {
      input.failure = error;
    }
  };
  auto next = inputs.begin();
  run_pipeline<Input>(
      device, report,
      [&](Input& input) {
        if (next == inputs.end()) return false;
        input.name = &*next++;
        if (must_take_turn(*input.name)) work_once(input);
        return true;
      },
      work_once,
      [&](const Input& input) { done(input.report, input.failure ? &*input.failure : nullptr); });
}

}  // namespace ferry
