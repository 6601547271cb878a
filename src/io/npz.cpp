#include <zip.h>

#include "io/formats.hpp"

namespace ferry::formats {
namespace {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

Archive open_archive(const Array& bytes) {
  zip_error_t error;
  zip_error_init(&error);
  zip_source_t* source = zip_source_buffer_create(bytes.data, bytes.size(), 0, &error);
  if (source == nullptr) throw std::bad_alloc();
  Archive archive(zip_open_from_source(source, ZIP_RDONLY, &error), zip_discard);
  const std::string reason = zip_error_strerror(&error);
  zip_error_fini(&error);
  if (archive) return archive;
  zip_source_free(source);
  fail("the ZIP archive is damaged or cut short: {}", reason);
}

Array read_member(zip_t* archive, const zip_stat_t& member, std::int64_t archive_bytes) {
  constexpr std::uint64_t kBestDeflateRatio = 1032;
  if (member.size / kBestDeflateRatio > static_cast<std::uint64_t>(archive_bytes)) {
    fail("it claims {} bytes, more than the archive can hold", member.size);
  }
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      zip_fopen_index(archive, member.index, 0), zip_fclose);
  if (!file) fail("{}", zip_strerror(archive));
  // Asking for a byte more reaches the member's end, where its CRC is checked.
  const auto size = static_cast<std::int64_t>(member.size);
  Array bytes({DType::u8, {size + 1}});
  const std::int64_t found = zip_fread(file.get(), bytes.data, size + 1);
  if (found != size || zip_fread(file.get(), bytes.as<char>() + size, 1) != 0) {
    fail("the data is damaged: {}", zip_file_strerror(file.get()));
  }
  return {bytes, bytes.slice(0, 0, size)};
}

}  // namespace

Tensors read_npz(const Array& bytes) {
  const Archive archive = open_archive(bytes);
  Tensors tensors;
  for (std::int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    zip_stat_t member;
    if (zip_stat_index(archive.get(), i, 0, &member) != 0) fail("{}", zip_strerror(archive.get()));
    const std::string name = member.name;
    if (name.ends_with(".pkl")) {
      fail("this is a pickled PyTorch file; save it as safetensors or ONNX");
    }
    if (!name.ends_with(".npy")) fail("expected only .npy members, found {}", shown(name));
    tensors[name.substr(0, name.size() - 4)] = within("member " + shown(name), [&] {
      return read_npy(read_member(archive.get(), member, bytes.size()));
    });
  }
  return tensors;
}

}  // namespace ferry::formats
