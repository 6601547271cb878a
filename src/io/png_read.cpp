#include <png.h>

#include <cstring>
#include <vector>

#include "io/formats.hpp"

namespace ferry::formats {
namespace {

/// Owns libpng's state. Its errors leave as exceptions, which unwind through its C frames just as
/// the longjmp that it expects would.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes)
      : size_(bytes.size()),
        rest_(bytes),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, on_error,
                                    [](png_structp, const char*) {})),
        info_(png_create_info_struct(png_)) {
    if (info_ == nullptr) throw std::bad_alloc();
    png_set_read_fn(png_, this, on_read);
    png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    // Only pixels matter here, so no other chunk is parsed or inflated.
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
  }
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder() { png_destroy_read_struct(&png_, &info_, nullptr); }

  Array decode() {
    png_read_info(png_, info_);
    const std::int64_t width = png_get_image_width(png_, info_);
    const std::int64_t height = png_get_image_height(png_, info_);
    constexpr std::size_t kBestDeflateRatio = 1032;
    if (png_get_rowbytes(png_, info_) > (size_ * kBestDeflateRatio) / height) {
      fail("the header claims {} x {} pixels, more than {} bytes can hold", width, height, size_);
    }
    png_set_expand(png_);
    png_set_strip_16(png_);
    png_set_strip_alpha(png_);
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);

    Array gray({DType::u8, {height, width}});
    const bool has_colour = png_get_channels(png_, info_) == 3;
    // Each pass of an interlaced image fills in the rows of the passes before it.
    const Array colour({DType::u8, {passes > 1 ? height : 1, has_colour ? 3 * width : 0}});
    for (int pass = 0; pass < passes; ++pass) {
      for (std::int64_t y = 0; y < height; ++y) {
        auto* gray_row = gray.as<std::uint8_t>() + y * width;
        auto* row = has_colour ? colour.at(0, passes > 1 ? y : 0).as<std::uint8_t>() : gray_row;
        png_read_row(png_, row, nullptr);
        if (has_colour && pass + 1 == passes) to_gray(row, gray_row, width);
      }
    }
    png_read_end(png_, nullptr);
    return gray;
  }

 private:
  /// Rec. 709 weights, truncated: libpng's own, without its dependence on gamma and version.
  static void to_gray(const std::uint8_t* rgb, std::uint8_t* gray, std::int64_t width) {
    for (std::int64_t x = 0; x < width; ++x, rgb += 3) {
      gray[x] = static_cast<std::uint8_t>((6968 * rgb[0] + 23434 * rgb[1] + 2366 * rgb[2]) >> 15);
    }
  }

  static void on_error(png_structp png, const char* message) {
    const auto& self = *static_cast<Decoder*>(png_get_error_ptr(png));
    fail("byte {}: {}", self.size_ - self.rest_.size(), message);
  }

  static void on_read(png_structp png, std::uint8_t* to, std::size_t count) {
    auto& self = *static_cast<Decoder*>(png_get_io_ptr(png));
    if (count > self.rest_.size()) fail("byte {}: the PNG is cut short", self.size_);
    std::memcpy(to, self.rest_.data(), count);
    self.rest_.remove_prefix(count);
  }

  std::size_t size_;
  std::string_view rest_;
  png_structp png_;
  png_infop info_;
};

}  // namespace

Array read_png(const Array& bytes) { return Decoder(text_of(bytes)).decode(); }

}  // namespace ferry::formats
