#include <png.h>
#include <zip.h>
#include <zlib.h>

#include "ferry/ferry.hpp"
#include "io/formats.hpp"
#include "targets.hpp"

namespace ferry::fuzz {
namespace {

Array as_array(std::string_view bytes) {
  return convert(
      ConstView(reinterpret_cast<const std::uint8_t*>(bytes.data()), {std::ssize(bytes)}),
      DType::u8);
}

/// Members are given as "NAME=BYTES", each after "\n#\n". Mutations would never get past a CRC.
std::string as_archive(std::string_view members) {
  constexpr std::string_view kSeparator = "\n#\n";
  zip_source_t* memory = zip_source_buffer_create(nullptr, 0, 0, nullptr);
  zip_source_keep(memory);
  zip_t* archive = zip_open_from_source(memory, ZIP_TRUNCATE, nullptr);
  for (int count = 0; count < 10 && members.starts_with(kSeparator); ++count) {
    members.remove_prefix(kSeparator.size());
    const std::string_view member = members.substr(0, members.find(kSeparator));
    members.remove_prefix(member.size());
    const std::string_view name = member.substr(0, member.find('='));
    const std::string_view data = member.substr(std::min(member.size(), name.size() + 1));
    zip_source_t* source = zip_source_buffer(archive, data.data(), data.size(), 0);
    const auto index = zip_file_add(archive, fmt::format("{}.npy", name).c_str(), source, 0);
    index < 0 ? zip_source_free(source)
              : void(zip_set_file_compression(archive, index, ZIP_CM_STORE, 0));
  }
  if (zip_close(archive) != 0) zip_discard(archive);
  std::string bytes(1 << 16, '\0');
  const bool is_open = zip_source_open(memory) == 0;
  bytes.resize(is_open ? zip_source_read(memory, bytes.data(), bytes.size()) : 0);
  zip_source_free(memory);
  return bytes;
}

/// Mutations would never get past the CRC that ends each chunk of a PNG.
std::string with_right_crcs(std::string png) {
  auto* bytes = reinterpret_cast<std::uint8_t*>(png.data());
  for (std::size_t at = 8; at + 12 <= png.size();) {
    const std::size_t length = png_get_uint_32(bytes + at);
    if (at + 12 + length > png.size()) break;
    png_save_uint_32(bytes + at + 8 + length, crc32_z(0, bytes + at + 4, 4 + length));
    at += 12 + length;
  }
  return png;
}

/// What was read must also be usable.
void use(const Array& array) { static_cast<void>(convert(array, array.dtype)); }

void use(const Csr& matrix) {
  if (matrix.rows() < 1 << 12 && matrix.cols() < 1 << 12)
    static_cast<void>(matrix.transposed().canonical());
}

void use(const Model& model) {
  for (const Layer& layer : model.layers) {
    use(layer.weights);
    if (layer.bias) use(*layer.bias);
  }
}

bool reads(const auto& read) { return takes<InputError, std::bad_alloc>(read); }

}  // namespace

bool matrix(std::string_view bytes) {
  return reads([&] { use(read_sparse(as_file(bytes))); });
}

bool array(std::string_view bytes) {
  const char* name = bytes.starts_with('\3') ? "a.out" : bytes.starts_with('\4') ? "a.bin" : "a";
  return reads([&] { use(formats::parse_array(name, as_array(bytes), nullptr)); });
}

bool model(std::string_view bytes) {
  return reads([&] { use(formats::parse_model(as_file(bytes), as_array(bytes), {})); });
}

bool members(std::string_view bytes) {
  const std::string path = as_file(as_archive(bytes));
  return reads(
      [&] { bytes.find("weight") != bytes.npos ? use(read_model(path)) : use(read_sparse(path)); });
}

bool image(std::string_view bytes) {
  const bool keeps_crcs = bytes.size() % 4 == 0;
  const std::string path = as_file(keeps_crcs ? bytes : with_right_crcs(std::string(bytes)));
  return reads([&] { use(read_image(path)); });
}

bool results(std::string_view bytes) {
  const std::string path = as_file(bytes);
  return reads([&] { to_table(compare_benchmarks(path, path, 0.05)); });
}

}  // namespace ferry::fuzz
