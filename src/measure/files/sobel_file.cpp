#include "ferry/files.hpp"
#include "ferry/io.hpp"
#include "io/png.hpp"
#include "measure/files/pipeline.hpp"
#include "workloads/sobel/band.hpp"

namespace ferry {
namespace {

namespace fs = std::filesystem;

void make_folder(const OutputPath& output) {
  std::error_code reported_by_the_write;
  if (output.make_folder) fs::create_directories(output.file.parent_path(), reported_by_the_write);
}

struct Strip {
  std::int64_t top = 0;
  std::int64_t rows = 0;
  /// The rows under its windows.
  Band band;
  Array pixels;
  formats::PngWriter::Strip compressed;
  Report report;
};

/// Decoding cannot be shared, but other threads filter, compress and write the strips behind it.
void filter_strips(formats::PngReader& reader, formats::PngWriter& writer,
                   const SobelOptions& filter, const Device& device, Report& report) {
  const std::int64_t height = reader.image().shape[0];
  const std::int64_t width = reader.image().shape[1];
  Strip last;
  const auto decode = [&](Strip& strip) {
    strip.top = last.top + last.rows;
    strip.rows = std::min(writer.strip_rows(), height - strip.top);
    if (strip.rows == 0) return false;
    strip.band = band_around(strip.top, strip.rows, height, filter.anchor);
    strip.pixels = Array({DType::u8, {strip.band.rows, width}});
    const std::int64_t shared = last.band.first + last.band.rows - strip.band.first;
    strip.report.timeline.measure(Phase::read, [&] {
      if (shared > 0) {
        copy(device, last.pixels.slice(0, last.band.rows - shared, shared),
             strip.pixels.slice(0, 0, shared));
      }
      reader.read(strip.pixels.slice(0, shared, strip.band.rows - shared));
    });
    last = strip;
    return true;
  };
  const auto filter_and_compress = [&](Strip& strip) {
    Timeline& timeline = strip.report.timeline;
    const Array edges =
        sobel(Queue(device).timed(timeline), std::exchange(strip.pixels, {}), filter);
    strip.compressed = timeline.measure(Phase::write, [&] {
      return writer.compress(strip.top, edges.slice(0, strip.top - strip.band.first, strip.rows));
    });
  };
  run_pipeline<Strip>(device, report, decode, filter_and_compress, [&](Strip& strip) {
    strip.report.timeline.measure(Phase::write,
                                  [&] { writer.append(std::move(strip.compressed)); });
  });
}

void filter_by_strips(const fs::path& input, const OutputPath& output, const SobelOptions& filter,
                      const Device& device, Report& report) {
  formats::PngReader reader =
      report.timeline.measure(Phase::read, [&] { return formats::open_png(input); });
  const Spec image = reader.image();
  report.timeline.measure(Phase::write, [&] {
    make_folder(output);
    OutputFile file(output.file);
    formats::PngWriter writer(file, image);
    filter_strips(reader, writer, filter, device, report);
    file.commit();
  });
  const Job whole = sobel_job({Buffer(), View(nullptr, image.dtype, image.shape, {})});
  report.description = whole.description;
  report.add(whole.work, {});
}

}  // namespace

bool sobel_file(const fs::path& input, const OutputPath& output, const SobelOptions& filter,
                const Device& device, const RunOptions& options, Report& report) {
  if (suits_small_calls(device) && !options.verify) {
    filter_by_strips(input, output, {filter.scale, filter.anchor, options.variant}, device, report);
    return true;
  }
  // Transfers and verification both want the image whole.
  const Array image = report.timeline.measure(Phase::read, [&] { return read_image(input); });
  const std::int64_t failures = report.failures();
  const Array edges = run(sobel_job(image, filter), device, options, report);
  if (report.failures() > failures) return false;
  report.timeline.measure(Phase::write, [&] {
    make_folder(output);
    write_image(output.file, edges);
  });
  return true;
}

}  // namespace ferry
