#include <fmt/core.h>

#include "ferry/files.hpp"
#include "io/input_file.hpp"
#include "measure/files/pipeline.hpp"
#include "runtime/backend.hpp"
#include "runtime/lanes.hpp"

namespace ferry {
namespace {

struct Block {
  /// Where it lies in the file, if it is still to be read.
  std::optional<std::int64_t> offset;
  Array data;
  std::int64_t bytes = 0;
  std::uint32_t value = 0;
  Report report;
};

/// Memory that the file is read into. A GPU takes it from there with no further copy.
Array take_block(const Device& device, std::int64_t bytes) {
  if (bytes != kPinnedBlockBytes) return Array({DType::u8, {bytes}});
  const Buffer pinned(borrow_pinned_block(device));
  return {pinned, View(static_cast<std::uint8_t*>(pinned.data()), {bytes})};
}

std::int64_t block_bytes_for(const Device& device) {
  if (device.implementation().memory_bytes() > 0) return kPinnedBlockBytes;
  // A block that stays in the cache suits the CPU; any other device needs few, large calls.
  return suits_small_calls(device) ? 512 << 10 : 16 << 20;
}

}  // namespace

std::uint32_t checksum_file(const std::string& path, Algorithm algorithm, const Device& device,
                            const RunOptions& options, Report& report,
                            std::optional<ByteRange> part) {
  const std::int64_t block_bytes = block_bytes_for(device);
  InputFile file = path == "-" ? InputFile::standard_input() : InputFile(path);
  const auto fill = [&](Block& block) {
    block.data = take_block(device, block_bytes);
    block.bytes = block.report.timeline.measure(Phase::read, [&] {
      if (!block.offset) return file.read(block.data.data, block_bytes);
      const std::int64_t bytes =
          part ? std::min(block_bytes, part->first + part->count - *block.offset) : block_bytes;
      file.read_at(*block.offset, block.data.data, bytes);
      return bytes;
    });
  };
  bool has_more = true;
  std::int64_t begun = 0;
  std::int64_t size = 0;
  std::uint32_t total = 0;
  run_pipeline<Block>(
      device, report,
      [&](Block& block) {
        if (!has_more) return false;
        if (part) {
          block.offset = part->first + std::exchange(begun, begun + block_bytes);
          has_more = begun < part->count;
          return true;
        }
        // Copying out of the system's cache is most of the work, so all threads do it if they can.
        block.offset = file.skip(block_bytes);
        if (!block.offset) fill(block);
        has_more = block.offset || block.bytes == block_bytes;
        return true;
      },
      [&](Block& block) {
        if (block.offset) fill(block);
        const Array data = std::exchange(block.data, {});
        const Job job = checksum_job({data, data.slice(0, 0, block.bytes)}, algorithm);
        block.value = *run(job, device, options, block.report).as<std::uint32_t>();
      },
      [&](const Block& block) {
        total = combine(algorithm, total, block.value, block.bytes);
        size += block.bytes;
      });
  report.description = fmt::format("{} bytes", size);
  return total;
}

}  // namespace ferry
