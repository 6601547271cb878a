// Gray PNG over ISA-L's deflate, which is many times as fast as libpng's encoder on zlib.

#include <arpa/inet.h>
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include "io/formats.hpp"

namespace ferry::formats {
namespace {

void write_chunk(OutputFile& file, std::string_view type, const std::uint8_t* data,
                 std::size_t size) {
  const std::uint32_t length = htonl(static_cast<std::uint32_t>(size));
  const std::uint32_t of_type =
      crc32_gzip_refl(0, reinterpret_cast<const std::uint8_t*>(type.data()), 4);
  const std::uint32_t crc = htonl(crc32_gzip_refl(of_type, data, size));
  file.write(&length, 4);
  file.write(type);
  file.write(data, static_cast<std::int64_t>(size));
  file.write(&crc, 4);
}

void write_header(OutputFile& file, std::int64_t height, std::int64_t width) {
  const std::array sides{htonl(static_cast<std::uint32_t>(width)),
                         htonl(static_cast<std::uint32_t>(height))};
  std::array<std::uint8_t, 13> header{};
  std::memcpy(header.data(), sides.data(), sizeof sides);
  header[8] = 8;  // Bits per sample. The zeros after it mean gray, deflated, not interlaced.
  file.write("\x89PNG\r\n\x1a\n");
  write_chunk(file, "IHDR", header.data(), header.size());
}

/// Each pixel less the one to its left, after the byte that names this filter.
void filter_row(const std::uint8_t* row, std::int64_t width, std::uint8_t* filtered) {
  filtered[0] = 1;
  filtered[1] = row[0];
  for (std::int64_t x = 1; x < width; ++x) {
    filtered[x + 1] = static_cast<std::uint8_t>(row[x] - row[x - 1]);
  }
}

}  // namespace

void write_png(OutputFile& file, const ConstView& image) {
  if (image.dtype != DType::u8 || image.rank() != 2 || image.size() == 0 ||
      !std::in_range<std::int32_t>(std::max(image.shape[0], image.shape[1]))) {
    fail("a gray PNG holds uint8 of shape (height, width), not {} of shape {}",
         name_of(image.dtype), to_string(image.shape));
  }
  const std::int64_t height = image.shape[0];
  const std::int64_t width = image.shape[1];
  write_header(file, height, width);

  constexpr std::int64_t kStripBytes = 1 << 18;
  const std::int64_t strip_rows = std::clamp<std::int64_t>(kStripBytes / width, 1, height);
  std::vector<std::uint8_t> strip(strip_rows * (width + 1));
  std::vector<std::uint8_t> compressed(kStripBytes);
  std::vector<std::uint8_t> level_memory(ISAL_DEF_LVL1_DEFAULT);
  const auto stream = std::make_unique<isal_zstream>();
  isal_deflate_init(stream.get());
  stream->gzip_flag = IGZIP_ZLIB;
  stream->level = 1;
  stream->level_buf = level_memory.data();
  stream->level_buf_size = static_cast<std::uint32_t>(level_memory.size());

  for (std::int64_t top = 0; top < height; top += strip_rows) {
    const std::int64_t rows = std::min(strip_rows, height - top);
    for (std::int64_t y = 0; y < rows; ++y) {
      filter_row(image.as<std::uint8_t>() + (top + y) * width, width, &strip[y * (width + 1)]);
    }
    stream->next_in = strip.data();
    stream->avail_in = static_cast<std::uint32_t>(rows * (width + 1));
    stream->end_of_stream = top + rows == height ? 1 : 0;
    do {
      stream->next_out = compressed.data();
      stream->avail_out = kStripBytes;
      if (isal_deflate(stream.get()) != COMP_OK) fail<Error>("ISA-L could not compress the image");
      const std::size_t produced = kStripBytes - stream->avail_out;
      if (produced > 0) write_chunk(file, "IDAT", compressed.data(), produced);
    } while (stream->avail_in > 0 ||
             (stream->end_of_stream != 0 && stream->internal_state.state != ZSTATE_END));
  }
  write_chunk(file, "IEND", compressed.data(), 0);
}

}  // namespace ferry::formats
