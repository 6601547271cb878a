#include <png.h>

#include <cstring>

#include "io/png.hpp"
#include "io/png_stored.hpp"
#include "runtime/host_memory.hpp"

// The loader picks among a function's clones before ThreadSanitizer has started, which crashes.
#ifndef __has_feature
#define __has_feature(name) 0
#endif

namespace ferry::formats {
namespace {

/// A flat image shrinks up to 8,000 times, so a small file can be a vast and valid one.
void require_plausible(std::int64_t width, std::int64_t height) {
  constexpr std::int64_t kLongestSide = 1 << 24;
  constexpr std::int64_t kMostPixels = std::int64_t{1} << 33;
  if (std::max(width, height) > kLongestSide || width * height > kMostPixels) {
    fail("the header claims {} x {} pixels; the limits are 2^24 a side and 2^33 in all", width,
         height);
  }
}

/// The system would grant more, and end the process once it was used.
Array allocate_pixels(std::int64_t height, std::int64_t row_bytes) {
  if (height * row_bytes > host_memory_bytes() / 2) {
    fail("its pixels take {} bytes, over half of this machine's memory", height * row_bytes);
  }
  return Array({DType::u8, {height, row_bytes}});
}

/// Rec. 709 weights, truncated: libpng's own, without its dependence on gamma and version.
#if defined(__x86_64__) && !__has_feature(thread_sanitizer)
[[gnu::target_clones("avx2", "default")]]
#endif
void to_gray(const std::uint8_t* rgb, std::uint8_t* gray, std::int64_t width) {
  for (std::int64_t x = 0; x < width; ++x, rgb += 3) {
    gray[x] = static_cast<std::uint8_t>((6968 * rgb[0] + 23434 * rgb[1] + 2366 * rgb[2]) >> 15);
  }
}

}  // namespace

/// Owns libpng's state. Its errors leave as exceptions, which unwind through its C frames just as
/// the longjmp that it expects would.
class PngReader::Decoder {
 public:
  Decoder(InputFile file, std::string head)
      : file_(std::move(file), std::move(head)),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, &file_, on_error, on_warning)),
        info_(png_create_info_struct(png_)) {
    if (info_ == nullptr) {
      png_destroy_read_struct(&png_, nullptr, nullptr);
      throw std::bad_alloc();
    }
    png_set_read_fn(png_, &file_, on_read);
    png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    // Only pixels matter here, so no other chunk is parsed or inflated.
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
  }
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder() { png_destroy_read_struct(&png_, &info_, nullptr); }

  void read_header(std::uintmax_t file_bytes) {
    png_read_info(png_, info_);
    width_ = png_get_image_width(png_, info_);
    height_ = png_get_image_height(png_, info_);
    constexpr std::size_t kBestDeflateRatio = 1032;
    require_plausible(width_, height_);
    if (png_get_rowbytes(png_, info_) * height_ / kBestDeflateRatio > file_bytes) {
      fail("the header claims {} x {} pixels, more than {} bytes can hold", width_, height_,
           file_bytes);
    }
    // The pixel data has been checked when it arrives.
    png_set_crc_action(png_, PNG_CRC_QUIET_USE, PNG_CRC_NO_CHANGE);
    png_set_expand(png_);
    png_set_strip_16(png_);
    png_set_strip_alpha(png_);
    passes_ = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    is_colour_ = png_get_channels(png_, info_) == 3;
    // Each pass of an interlaced image fills in the rows of the passes before it.
    if (is_colour_ || passes_ > 1) {
      samples_ = allocate_pixels(passes_ > 1 ? height_ : 1, (is_colour_ ? 3 : 1) * width_);
    }
  }

  [[nodiscard]] Spec image() const { return {DType::u8, {height_, width_}}; }

  void read(const View& rows) {
    for (int pass = 1; next_row_ == 0 && pass < passes_; ++pass) {
      for (std::int64_t y = 0; y < height_; ++y) png_read_row(png_, samples_of(y), nullptr);
    }
    for (std::int64_t i = 0; i < rows.shape[0]; ++i, ++next_row_) {
      auto* gray = rows.as<std::uint8_t>() + i * width_;
      std::uint8_t* samples = samples_ ? samples_of(next_row_) : gray;
      png_read_row(png_, samples, nullptr);
      if (is_colour_) {
        to_gray(samples, gray, width_);
      } else if (samples != gray) {
        std::memcpy(gray, samples, width_);
      }
      if (next_row_ + 1 == height_) read_end();
    }
  }

 private:
  void read_end() {
    png_set_crc_action(png_, PNG_CRC_DEFAULT, PNG_CRC_NO_CHANGE);
    png_read_end(png_, nullptr);
  }

  [[nodiscard]] std::uint8_t* samples_of(std::int64_t y) const {
    return samples_->as<std::uint8_t>() + y % samples_->shape[0] * samples_->shape[1];
  }

  static void on_error(png_structp png, const char* message) {
    static_cast<StoredPng*>(png_get_error_ptr(png))->refuse(message);
  }

  /// libpng would print them. They concern nothing that changes a pixel.
  static void on_warning(png_structp /*png*/, const char* /*message*/) {}

  static void on_read(png_structp png, std::uint8_t* to, std::size_t count) {
    static_cast<StoredPng*>(png_get_io_ptr(png))->read({to, count});
  }

  StoredPng file_;
  png_structp png_;
  png_infop info_;
  std::int64_t width_ = 0;
  std::int64_t height_ = 0;
  int passes_ = 1;
  bool is_colour_ = false;
  std::int64_t next_row_ = 0;
  /// What libpng gives, unless that is the gray rows themselves.
  std::optional<Array> samples_;
};

PngReader::PngReader(const std::filesystem::path& path, InputFile file, std::string head)
    : name_(path), decoder_(std::make_unique<Decoder>(std::move(file), std::move(head))) {
  // The size of a pipe comes out as the largest number.
  std::error_code has_no_size;
  within(name_, [&] { decoder_->read_header(std::filesystem::file_size(path, has_no_size)); });
}

PngReader::PngReader(PngReader&&) noexcept = default;

PngReader::~PngReader() = default;

Spec PngReader::image() const { return decoder_->image(); }

void PngReader::read(const View& rows) {
  within(name_, [&] { decoder_->read(rows); });
}

Array PngReader::read_all() {
  const Dims shape = image().shape;
  Array gray = within(name_, [&] { return allocate_pixels(shape[0], shape[1]); });
  read(gray);
  return gray;
}

}  // namespace ferry::formats
