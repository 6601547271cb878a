#include "io/recognise.hpp"

#include <algorithm>
#include <array>

#include "io/formats.hpp"

namespace ferry::formats {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::string_view letters;
  std::string_view kind;
  std::size_t offset = 0;
};

constexpr auto kSignatures = std::to_array<Signature>({
    {kNpyMagic, "a NumPy .npy array"},
    {kZipMagic, "a ZIP archive"},
    {kPngMagic, "a PNG image"},
    {"\xff\xd8\xff", "a JPEG image"},
    {"GIF8", "a GIF image"},
    {"II*\0"sv, "a TIFF image"},
    {"MM\0*"sv, "a TIFF image"},
    {"WEBPVP8", "a WebP image", 8},
    {"\x89HDF", "an HDF5 file"},
    {"MATLAB", "a MATLAB file"},
    {"\x80\x02", "a Python pickle"},
    {"\x80\x03", "a Python pickle"},
    {"\x80\x04", "a Python pickle"},
    {"\x80\x05", "a Python pickle"},
    {"\xff\xfe", "UTF-16 text; save it as UTF-8"},
    {"\xfe\xff", "UTF-16 text; save it as UTF-8"},
    {kGzipMagic, "gzip data"},
    {"BZh", "bzip2 data; decompress it first"},
    {"\xfd"
     "7zXZ",
     "xz data; decompress it first"},
    {"\x28\xb5\x2f\xfd", "Zstandard data; decompress it first"},
    {"ustar\0"sv, "a tar archive; unpack it first", 257},
    {"ustar  \0"sv, "a tar archive; unpack it first", 257},
    {"<!DOCTYPE", "a web page"},
    {"<!doctype", "a web page"},
    {"version https://git-lfs", "a Git LFS pointer; fetch the file itself"},
});

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(std::min(text.size(), text.find_first_not_of("\r\n", line.size())));
  return line;
}

/// Its third line starts with three letters for the matrix's type, as Rutherford-Boeing's does.
bool is_harwell_boeing(std::string_view text) {
  take_line(text);
  take_line(text);
  const std::string_view line = take_line(text);
  const auto has = [&](std::size_t place, std::string_view letters) {
    return letters.find(line[place]) != letters.npos;
  };
  return line.size() > 14 && has(0, "RCPIQrcpiq") && has(1, "SUHZRsuhzr") && has(2, "AEae") &&
         line.find_first_not_of(" 0123456789", 3) == line.npos;
}

/// After any comments, its first line has two integers and perhaps a weight.
bool is_edge_list(std::string_view text) {
  std::string_view line = take_line(text);
  while (line.starts_with('#') || line.starts_with('%')) line = take_line(text);
  constexpr auto kBlanks = " \t,";
  int words = 0;
  for (std::size_t at = line.find_first_not_of(kBlanks); at != line.npos;
       at = line.find_first_not_of(kBlanks, line.find_first_of(kBlanks, at))) {
    const std::string_view word = line.substr(at, line.find_first_of(kBlanks, at) - at);
    if (++words <= 2 && word.find_first_not_of("0123456789") != word.npos) return false;
  }
  return words == 2 || words == 3;
}

}  // namespace

std::optional<std::string_view> recognise(std::string_view bytes) {
  if (bytes.empty()) return "an empty file";
  if (is_safetensors(bytes)) return "a safetensors model";
  for (const auto& [letters, kind, offset] : kSignatures) {
    if (bytes.size() > offset && bytes.substr(offset).starts_with(letters)) return kind;
  }
  if (is_matrix_market(bytes)) return "a Matrix Market file";
  if (is_harwell_boeing(bytes)) return "a Harwell-Boeing file; convert it to Matrix Market";
  return {};
}

void refuse(std::string_view bytes, std::string_view expected) {
  std::string_view rest = bytes;
  const std::string guess = is_edge_list(bytes) ? "an edge list, or a matrix without its banner"
                                                : "a file that starts " + shown(take_line(rest));
  fail("expected {}, found {}", expected, recognise(bytes).value_or(guess));
}

}  // namespace ferry::formats
