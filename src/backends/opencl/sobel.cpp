#include <array>

#include "backends/opencl/stream.hpp"
#include "runtime/arithmetic.hpp"

namespace ferry::opencl {
namespace {

/// What a kernel gives one group to do.
enum class Share : std::uint8_t { pixels_of_a_row, tile, tiles_in_turn };

struct Step {
  std::string_view variant;
  std::string_view kernel;
  Share share;
};

constexpr std::array<Step, 8> kLadder{{
    {"per-pixel", "per_pixel", Share::pixels_of_a_row},
    {"tiled", "tiled", Share::tile},
    {"local-in", "local_in", Share::tile},
    {"local-in-out", "local_in_out", Share::tile},
    {"double-buffered", "double_buffered", Share::tiles_in_turn},
    {"breakdown", "double_buffered", Share::tiles_in_turn},
    {"vector", "vectorised", Share::tiles_in_turn},
    {"fast-sqrt", "fast_root", Share::tiles_in_turn},
}};

struct Size {
  std::int64_t rows;
  std::int64_t cols;
};

/// Strips take many registers, and small groups fill what a compute unit has more closely.
int strip_group(const Limits& limits) { return std::min(limits.group, limits.is_cpu ? 128 : 64); }

/// Two buffers for a tile's windows and two for its result.
std::int64_t local_bytes_for(const Size& tile) {
  return 2 * ((tile.rows + 2) * (tile.cols + 2) + tile.rows * tile.cols);
}

/// With room for several teams in a compute unit's local memory, where that is large enough.
Size tile_for(const Limits& limits) {
  Size tile{32, 256};
  while (2 * local_bytes_for(tile) > limits.local_bytes && tile.cols > 16) {
    (tile.rows > 4 ? tile.rows : tile.cols) /= 2;
  }
  return tile;
}

Source write_sobel(const Limits& limits, DType dtype) {
  const Size tile = tile_for(limits);
  return Source(limits, dtype)
      .define("TILE_ROWS", tile.rows)
      .define("TILE_COLS", tile.cols)
      .define("STRIP_GROUP", strip_group(limits))
      .include("sobel.cl")
      .include("sobel_ladder.cl")
      .include(limits.is_cpu ? "sobel_rows_cpu.cl" : "sobel_rows_gpu.cl")
      .include("sobel_native.cl")
      .without_subnormals()
      .needs_local_bytes(local_bytes_for(tile));
}

std::int32_t count_tiles(const backend::SobelCall& call, const Size& tile) {
  return count_tasks(call.count * divide_up(call.height, tile.rows) *
                     divide_up(call.width, tile.cols));
}

/// SOBEL_PARAMETERS, and then the kernel's own.
std::vector<Argument> arguments_for(const backend::SobelCall& call, std::int32_t tiles,
                                    const std::vector<Argument>& more = {}) {
  std::vector<Argument> arguments{call.image.as<const void>(),
                                  call.edges.as<const void>(),
                                  static_cast<int>(call.height),
                                  static_cast<int>(call.width),
                                  call.reach,
                                  static_cast<float>(call.scale),
                                  tiles};
  arguments.insert(arguments.end(), more.begin(), more.end());
  return arguments;
}

void filter_by_step(const Kernels& program, const backend::SobelCall& call, const Step& step) {
  const Limits& limits = program.limits;
  const std::int32_t tiles = count_tiles(
      call, step.share == Share::pixels_of_a_row ? Size{1, limits.group} : tile_for(limits));
  std::int64_t groups = tiles;
  if (step.share == Share::tiles_in_turn) groups = std::min(groups, limits.resident_teams());
  if (step.kernel != "double_buffered") {
    return program.launch(step.kernel, groups, arguments_for(call, tiles));
  }
  const auto run = [&](bool copies, bool computes) {
    program.launch(step.kernel, groups, arguments_for(call, tiles, {int{copies}, int{computes}}));
  };
  if (step.variant == "breakdown") {
    program.stream.time_part("copy", [&] { run(true, false); });
    program.stream.time_part("compute", [&] { run(false, true); });
  }
  run(true, true);
}

void filter_by_strips(const Kernels& program, const backend::SobelCall& call) {
  constexpr int kCols = 16;
  const Limits& limits = program.limits;
  // Taller strips load fewer rows twice, but a small job has too few of them to fill the device.
  int rows = limits.is_cpu ? 8 : 16;
  const std::int64_t pixels = call.count * call.height * call.width / limits.compute_units;
  while (rows > 4 && pixels < 1024 * rows * kCols) rows /= 2;

  const auto run = [&](std::string_view kernel, int cols, int strips_per_group) {
    const std::int32_t strips = count_tiles(call, {rows, cols});
    program.launch(kernel, divide_up(strips, strips_per_group),
                   arguments_for(call, strips, {rows}));
  };
  const int group = strip_group(limits);
  const bool is_aligned = call.width % kCols == 0 &&
                          has_aligned_rows(call.image.as<const void>(), DType::u8, limits) &&
                          has_aligned_rows(call.edges.as<const void>(), DType::u8, limits);
  if (limits.is_cpu || is_aligned) return run("strips", kCols, group);
  if (call.width >= kCols && group > 1) return run("shifted_strips", kCols, group - 1);
  run("columns", 1, group);
}

}  // namespace

const Recipe kSobel{"sobel", {DType::u8}, write_sobel};

std::vector<std::string> sobel_variants() {
  std::vector<std::string> names;
  names.reserve(kLadder.size() + 1);
  for (const Step& step : kLadder) names.emplace_back(step.variant);
  names.emplace_back("native");
  return names;
}

void Stream::sobel(const backend::SobelCall& call) {
  const Kernels program = kernels(kSobel, DType::u8);
  const auto* step = std::ranges::find(kLadder, call.variant, &Step::variant);
  if (step == kLadder.end()) return filter_by_strips(program, call);
  filter_by_step(program, call, *step);
}

}  // namespace ferry::opencl
