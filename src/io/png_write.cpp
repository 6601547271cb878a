// Gray PNG over ISA-L's deflate, which is many times as fast as libpng's encoder on zlib.

#include <arpa/inet.h>
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <zlib.h>

#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include "io/png.hpp"
#include "runtime/arithmetic.hpp"
#include "runtime/fail.hpp"
#include "runtime/vector_state.hpp"

namespace ferry::formats {
namespace {

void write_chunk(OutputFile& file, std::string_view type, const std::uint8_t* data,
                 std::size_t size) {
  const std::uint32_t length = htonl(static_cast<std::uint32_t>(size));
  const std::uint32_t of_type =
      after_isal(crc32_gzip_refl(0, reinterpret_cast<const std::uint8_t*>(type.data()), 4));
  const std::uint32_t crc = htonl(after_isal(crc32_gzip_refl(of_type, data, size)));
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

/// Appends blocks that end on a whole byte and refer to nothing before them, so that any such can
/// follow one another in a stream.
void append_deflated(std::span<std::uint8_t> data, bool ends_stream,
                     std::vector<std::uint8_t>& to) {
  // What does not shrink is stored, with five bytes before each 64 KiB.
  const std::size_t room = data.size() + data.size() / 8192 + 1024;
  const Buffer output(room);
  const Buffer level_memory(ISAL_DEF_LVL1_DEFAULT);
  const auto stream = std::make_unique_for_overwrite<isal_zstream>();
  isal_deflate_stateless_init(stream.get());
  stream->level = 1;
  stream->level_buf = static_cast<std::uint8_t*>(level_memory.data());
  stream->level_buf_size = ISAL_DEF_LVL1_DEFAULT;
  stream->flush = ends_stream ? NO_FLUSH : FULL_FLUSH;
  stream->end_of_stream = ends_stream ? 1 : 0;
  stream->next_in = data.data();
  stream->avail_in = data.size();
  stream->next_out = static_cast<std::uint8_t*>(output.data());
  stream->avail_out = room;
  if (after_isal(isal_deflate_stateless(stream.get())) != COMP_OK) {
    fail<Error>("ISA-L could not compress the image");
  }
  to.insert(to.end(), static_cast<std::uint8_t*>(output.data()), stream->next_out);
}

}  // namespace

PngWriter::PngWriter(OutputFile& file, const Spec& image) : file_(file), shape_(image.shape) {
  if (image.dtype != DType::u8 || shape_.rank() != 2 || element_count(shape_) == 0 ||
      !std::in_range<std::int32_t>(std::max(shape_[0], shape_[1]))) {
    fail("a gray PNG holds uint8 of shape (height, width), not {} of shape {}",
         name_of(image.dtype), to_string(shape_));
  }
  write_header(file_, shape_[0], shape_[1]);
}

std::int64_t PngWriter::strip_rows() const { return divide_up(1 << 18, shape_[1]); }

PngWriter::Strip PngWriter::compress(std::int64_t top, const ConstView& pixels) const {
  const std::int64_t rows = pixels.shape[0];
  const std::int64_t width = shape_[1];
  const Array filtered({DType::u8, {rows, width + 1}});
  for (std::int64_t y = 0; y < rows; ++y) {
    filter_row(pixels.as<std::uint8_t>() + y * width, width,
               filtered.as<std::uint8_t>() + y * (width + 1));
  }
  Strip strip{{},
              filtered.size(),
              isal_adler32(1, filtered.as<std::uint8_t>(), filtered.size()),
              top + rows == shape_[0]};
  if (top == 0) strip.deflated = {0x78, 0x01};  // zlib's header, for a window of 32 KiB.
  append_deflated(filtered.values<std::uint8_t>(), strip.is_last, strip.deflated);
  return strip;
}

void PngWriter::append(Strip strip) {
  std::vector<std::uint8_t>& data = strip.deflated;
  adler_ = adler32_combine(adler_, strip.adler, strip.bytes);
  if (strip.is_last) {
    for (const int shift : {24, 16, 8, 0}) data.push_back(adler_ >> shift);
  }
  constexpr std::size_t kLongestChunk = 1 << 20;
  for (std::size_t at = 0; at < data.size(); at += kLongestChunk) {
    write_chunk(file_, "IDAT", &data[at], std::min(kLongestChunk, data.size() - at));
  }
  if (strip.is_last) write_chunk(file_, "IEND", data.data(), 0);
}

}  // namespace ferry::formats
