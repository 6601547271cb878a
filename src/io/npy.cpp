#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>

#include "io/formats.hpp"
#include "io/recognise.hpp"

namespace ferry::formats {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::array<std::pair<std::string_view, DType>, 14> kTypeCodes{{{"b1", DType::boolean},
                                                                         {"u1", DType::u8},
                                                                         {"i1", DType::i8},
                                                                         {"u2", DType::u16},
                                                                         {"i2", DType::i16},
                                                                         {"f2", DType::f16},
                                                                         {"u4", DType::u32},
                                                                         {"i4", DType::i32},
                                                                         {"f4", DType::f32},
                                                                         {"u8", DType::u64},
                                                                         {"i8", DType::i64},
                                                                         {"f8", DType::f64},
                                                                         {"c8", DType::c64},
                                                                         {"c16", DType::c128}}};

/// What follows `'key':` in the header, which is a Python dictionary.
std::string_view value_of(std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  const std::size_t start = header.find_first_not_of(": \t\n", colon);
  if (start == std::string_view::npos) fail("the .npy header has no {}", key);
  return header.substr(start);
}

Dims parse_shape(std::string_view tuple) {
  if (!tuple.starts_with('(')) fail("the .npy header has a bad shape {}", shown(tuple));
  Dims shape;
  std::string_view rest = tuple.substr(1);
  while (true) {
    // Python 2 wrote an L after a long integer.
    rest.remove_prefix(std::min(rest.size(), rest.find_first_not_of(", \t\nL")));
    if (rest.starts_with(')')) return shape;
    std::int64_t length = 0;
    const auto [stop, error] = std::from_chars(rest.data(), rest.data() + rest.size(), length);
    if (error != std::errc{}) fail("the .npy header has a bad shape {}", shown(tuple));
    shape.push_back(length);
    rest.remove_prefix(stop - rest.data());
  }
}

DType parse_type(std::string_view code) {
  const auto* found =
      std::ranges::find(kTypeCodes, code, [](const auto& pair) { return pair.first; });
  if (found != kTypeCodes.end()) return found->second;
  if (code.starts_with('O')) fail("arrays of pickled Python objects are not supported");
  fail("expected numbers of at most 64 bits, found elements of type {}", shown(code));
}

struct Header {
  Spec spec;
  /// Where the data starts.
  std::int64_t offset;
  bool is_big_endian;
  bool is_by_columns;
};

Header read_header(std::string_view start, std::int64_t size, Strings strings) {
  if (start.size() < 12 || !start.starts_with(kNpyMagic)) fail("the .npy header is cut short");
  const int version = static_cast<std::uint8_t>(start[6]);
  if (version < 1 || version > 3) fail("byte 6: .npy version {} is not supported", version);
  const std::size_t length_bytes = version == 1 ? 2 : 4;
  std::uint32_t header_length = 0;
  std::memcpy(&header_length, &start[8], length_bytes);
  const auto offset = static_cast<std::int64_t>(8 + length_bytes + header_length);
  if (offset > kLongestNpyHeader)
    fail("the .npy header claims {} bytes, over the limit of {}", offset, kLongestNpyHeader);
  if (offset > std::ssize(start)) fail("the .npy header is cut short");
  const std::string_view text = start.substr(8 + length_bytes, header_length);

  const std::string_view described = value_of(text, "descr");
  if (described.size() < 3 || described[0] == '[') fail("structured arrays are not supported");
  std::string_view code = described.substr(1, described.find(described[0], 1) - 1);
  if (code.find_first_of("<>=|") == 0) code.remove_prefix(1);
  Spec spec{{}, parse_shape(value_of(text, "shape"))};
  if (strings == Strings::as_letters && spec.shape.rank() == 0 && code.find_first_of("SU") == 0) {
    spec.dtype = code[0] == 'S' ? DType::u8 : DType::u32;
    spec.shape = {(size - offset) / size_of(spec.dtype)};
  } else {
    spec.dtype = parse_type(code);
  }
  require_length(offset, size - offset, spec);
  const std::string_view order = value_of(text, "fortran_order");
  if (!order.starts_with("True") && !order.starts_with("False")) {
    fail("expected True or False as the .npy header's fortran_order, found {}", shown(order));
  }
  return {spec, offset, described[1] == '>', order.starts_with("True")};
}

}  // namespace

Spec npy_spec(std::string_view start, std::int64_t size, Strings strings) {
  return read_header(start, size, strings).spec;
}

Array read_npy(const Array& bytes, Strings strings) {
  const Header header = read_header(text_of(bytes), bytes.size(), strings);
  const std::int64_t length = bytes.size() - header.offset;
  Array array = array_in(bytes, header.offset, length, header.spec);
  if (header.is_big_endian) {
    // The file's bytes may be mapped, and are left as they are.
    array = convert(array, array.dtype);
    const std::int64_t size = size_of(real_type(array.dtype));
    auto* data = array.as<std::byte>();
    for (std::int64_t at = 0; at < length; at += size) std::reverse(data + at, data + at + size);
  }
  for (std::int64_t stride = 1, axis = 0; header.is_by_columns && axis < array.rank(); ++axis) {
    array.strides[static_cast<int>(axis)] = stride;
    stride *= array.shape[static_cast<int>(axis)];
  }
  return array;
}

void write_npy_header(OutputFile& file, const Spec& array) {
  const auto* found =
      std::ranges::find(kTypeCodes, array.dtype, [](const auto& pair) { return pair.second; });
  if (found == kTypeCodes.end()) fail(".npy cannot hold {}", name_of(array.dtype));
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': {}, }}",
                  size_of(array.dtype) == 1 ? '|' : '<', found->first, to_string(array.shape));
  // The data starts on a multiple of 64 bytes; 10 come before the header and a newline ends it.
  header.append(63 - (header.size() + 10) % 64, ' ').push_back('\n');
  const auto length = static_cast<std::uint16_t>(header.size());
  file.write({"\x93NUMPY\x01\x00", 8});
  file.write(&length, sizeof length);
  file.write(header);
}

void write_npy(OutputFile& file, const ConstView& array) {
  write_npy_header(file, array.spec());
  file.write(array.data, array.bytes());
}

}  // namespace ferry::formats
