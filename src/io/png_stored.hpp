#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "io/input_file.hpp"

namespace ferry::formats {

/// A PNG file, read as the same image with its pixel data in stored, that is uncompressed, blocks.
/// libpng has no other way to take ISA-L's inflate, which is nearly three times as fast as zlib's,
/// or to let an idle thread run it ahead. The CRCs and the Adler-32 of the pixel data are checked
/// here. All other chunks pass unchanged.
class StoredPng {
 public:
  /// `head` is what has been taken from the file already.
  StoredPng(InputFile file, std::string head);
  ~StoredPng();

  /// Fills `to`. Throws InputError if the file is cut short, or its pixel data is damaged.
  void read(std::span<std::uint8_t> to);
  /// Throws InputError, saying how far the file has been read.
  [[noreturn]] void refuse(std::string_view reason);

 private:
  class Chunks;
  class Pixels;

  std::unique_ptr<Chunks> chunks_;
  /// Null before the first chunk of pixel data.
  std::unique_ptr<Pixels> pixels_;
  /// What `read` gives next: these bytes, and then so many of the file's own, first its signature.
  std::span<const std::uint8_t> ready_;
  std::size_t unchanged_ = 8;
};

}  // namespace ferry::formats
