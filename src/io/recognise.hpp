#pragma once

#include <optional>
#include <string_view>

namespace ferry::formats {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";
inline constexpr std::string_view kZipMagic = "PK\x03\x04";
inline constexpr std::string_view kGzipMagic = "\x1f\x8b";
inline constexpr std::string_view kPngMagic = "\x89PNG";

/// What a file is, if its first bytes tell for certain.
std::optional<std::string_view> recognise(std::string_view bytes);

/// Throws InputError, saying what the file seems to be instead.
[[noreturn]] void refuse(std::string_view bytes, std::string_view expected);

}  // namespace ferry::formats
