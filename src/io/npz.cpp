#include "io/npz.hpp"

#include <zip.h>

#include <limits>

#include "io/formats.hpp"

namespace ferry::formats {
namespace {

std::shared_ptr<zip_t> open_archive(const Array& bytes) {
  zip_error_t error;
  zip_error_init(&error);
  zip_source_t* source = zip_source_buffer_create(bytes.data, bytes.size(), 0, &error);
  if (source == nullptr) throw std::bad_alloc();
  zip_t* archive = zip_open_from_source(source, ZIP_RDONLY, &error);
  const std::string reason = zip_error_strerror(&error);
  zip_error_fini(&error);
  if (archive != nullptr) return {archive, zip_discard};
  zip_source_free(source);
  fail("the ZIP archive is damaged or cut short: {}", reason);
}

std::uint64_t size_of_member(zip_t* archive, const std::string& name) {
  zip_stat_t member;
  if (zip_stat(archive, (name + ".npy").c_str(), 0, &member) != 0)
    fail("{}", zip_strerror(archive));
  return member.size;
}

/// SciPy names a matrix's layout with a string.
Strings strings_in(const std::string& name) {
  return name == "format" ? Strings::as_letters : Strings::refused;
}

}  // namespace

Npz::Npz(Array bytes) : bytes_(std::move(bytes)), archive_(open_archive(bytes_)) {
  constexpr std::uint64_t kBestDeflateRatio = 1032;
  // Counted over all members, since they can be made to overlap.
  std::uint64_t room = kBestDeflateRatio * bytes_.size();
  const std::int64_t members = zip_get_num_entries(archive_.get(), 0);
  if (members > kMostTensors) fail("expected at most {} members, found {}", kMostTensors, members);
  for (std::int64_t i = 0; i < members; ++i) {
    const char* listed = zip_get_name(archive_.get(), i, 0);
    if (listed == nullptr) fail("{}", zip_strerror(archive_.get()));
    std::string name = listed;
    if (name.ends_with(".pkl")) {
      fail("this is a pickled PyTorch file; save it as safetensors or ONNX");
    }
    if (name == "config.json" || name == "metadata.json")
      fail("this is a Keras file; export it as ONNX");
    if (!name.ends_with(".npy")) fail("expected only .npy members, found {}", shown(name));
    name.resize(name.size() - 4);
    if (specs_.contains(name)) fail("two members are called {}", shown(name));
    specs_[name] = within("member " + shown(name), [&] {
      const std::uint64_t size = size_of_member(archive_.get(), name);
      if (size > room) fail("it claims {} bytes, more than the archive can hold", size);
      room -= size;
      return npy_spec(text_of(inflate(name, kLongestNpyHeader)), static_cast<std::int64_t>(size),
                      strings_in(name));
    });
  }
}

Array Npz::read(const std::string& name) const {
  return within("member " + shown(name), [&] {
    return read_npy(inflate(name, std::numeric_limits<std::int64_t>::max()), strings_in(name));
  });
}

Array Npz::inflate(const std::string& name, std::int64_t most_bytes) const {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      zip_fopen(archive_.get(), (name + ".npy").c_str(), 0), zip_fclose);
  if (!file) fail("{}", zip_strerror(archive_.get()));
  const auto size = static_cast<std::int64_t>(size_of_member(archive_.get(), name));
  Array bytes({DType::u8, {std::min(size, most_bytes)}});
  // Asking for a byte more reaches the member's end, where its CRC is checked.
  char beyond = 0;
  if (zip_fread(file.get(), bytes.data, bytes.size()) != bytes.size() ||
      (bytes.size() == size && zip_fread(file.get(), &beyond, 1) != 0)) {
    fail("the data is damaged: {}", zip_file_strerror(file.get()));
  }
  return bytes;
}

}  // namespace ferry::formats
