// The commands that take many files. A bad file is reported, and the rest are finished.

#include <fmt/core.h>

#include <filesystem>
#include <map>

#include "commands.hpp"

namespace ferry::cli {
namespace {

namespace fs = std::filesystem;

template <class Process>
Status for_each_file(const Arguments& arguments, Report& report, const Process& process) {
  std::size_t failed = 0;
  for (const std::string& input : arguments.inputs) {
    try {
      process(input);
    } catch (const InputError& error) {
      print_error(error.what());
      ++failed;
    }
  }
  if (failed == arguments.inputs.size()) return kBadInput;
  if (arguments.inputs.size() > 1) {
    report.description = fmt::format("{} files", arguments.inputs.size() - failed);
  }
  const Status status = print_report(arguments, report);
  return failed > 0 ? kBadInput : status;
}

bool writes_to_folder(const Arguments& arguments) {
  return !arguments.output.empty() &&
         (arguments.inputs.size() > 1 || arguments.output.ends_with('/') ||
          fs::is_directory(arguments.output));
}

fs::path sobel_output(const Arguments& arguments, const fs::path& input,
                      const std::string& variant) {
  const std::string ending = arguments.variant == "all" ? "." + variant + ".png" : ".sobel.png";
  if (arguments.output.empty()) return fs::path(input).replace_extension(ending);
  if (writes_to_folder(arguments)) {
    return arguments.output / input.filename().replace_extension(ending);
  }
  return arguments.variant == "all" ? fs::path(arguments.output).replace_extension(ending)
                                    : fs::path(arguments.output);
}

void refuse_overwrites(const Arguments& arguments, const std::vector<std::string>& variants) {
  const auto resolved = [](const fs::path& path) {
    std::error_code unresolvable;
    const fs::path full = fs::weakly_canonical(fs::absolute(path, unresolvable), unresolvable);
    return unresolvable ? path : full;
  };
  std::map<fs::path, std::string> taken;
  for (const std::string& input : arguments.inputs) {
    taken.emplace(resolved(input), "the input " + input);
  }
  for (const std::string& input : arguments.inputs) {
    for (const std::string& variant : variants) {
      const fs::path output = sobel_output(arguments, input, variant);
      const auto [other, is_new] = taken.emplace(resolved(output), "the output for " + input);
      if (is_new) continue;
      throw InputError(
          fmt::format("{}: writing {} would replace {}", input, output.string(), other->second));
    }
  }
}

/// As sha256sum prints it: a name with a backslash or a line break is escaped, and marked.
std::string checksum_line(const Report::File& file) {
  std::string name;
  for (const char letter : file.input) {
    if (letter == '\\') {
      name += "\\\\";
    } else if (letter == '\n') {
      name += "\\n";
    } else if (letter == '\r') {
      name += "\\r";
    } else {
      name += letter;
    }
  }
  return fmt::format("{}{}  {}\n", name == file.input ? "" : "\\", file.result, name);
}

}  // namespace

Status run_sobel(const Arguments& arguments) {
  Report report;
  const Device device = open_device(arguments, report);
  const SobelOptions options{arguments.scale, parse_anchor(arguments.anchor)};
  const std::vector<std::string> variants =
      arguments.variant == "all" ? device.variants("sobel") : std::vector{arguments.variant};
  refuse_overwrites(arguments, variants);
  return for_each_file(arguments, report, [&](const std::string& input) {
    const Array image = report.timeline.measure(Phase::read, [&] { return read_image(input); });
    for (const std::string& variant : variants) {
      const std::int64_t failures = report.failures();
      const Array edges =
          run(sobel_job(image, options), device, {variant, arguments.verify}, report);
      if (report.failures() > failures) continue;
      const fs::path output = sobel_output(arguments, input, variant);
      report.timeline.measure(Phase::write, [&] {
        std::error_code reported_by_the_write;
        if (writes_to_folder(arguments)) {
          fs::create_directories(arguments.output, reported_by_the_write);
        }
        write_image(output, edges);
      });
      report.files.push_back({input, output});
    }
  });
}

Status run_checksum(const Arguments& arguments) {
  Report report;
  const Device device = open_device(arguments, report);
  const Algorithm algorithm = parse_algorithm(arguments.algorithm);
  return for_each_file(arguments, report, [&](const std::string& input) {
    const std::uint32_t value =
        checksum_file(input, algorithm, device, {arguments.variant, arguments.verify}, report);
    report.files.push_back({input, fmt::format("{:08x}", value)});
    if (!arguments.json) fmt::print("{}", checksum_line(report.files.back()));
  });
}

}  // namespace ferry::cli
