#include "io/input_file.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <system_error>

#include "runtime/parallel.hpp"

namespace ferry {

void fail_on_file(const std::string& name, std::string_view action) {
  const int number = errno;
  throw FileError(
      fmt::format("{}: cannot {}: {}", name, action, std::generic_category().message(number)),
      number);
}

InputFile::InputFile(const std::filesystem::path& path)
    : name_(path), handle_(std::fopen(path.c_str(), "rbe"), std::fclose) {
  if (!handle_) fail_on_file(name_, "open");
}

InputFile InputFile::standard_input() {
  return {"standard input", Handle(stdin, [](std::FILE*) { return 0; })};
}

std::int64_t InputFile::read(void* to, std::int64_t bytes) {
  const std::size_t count = std::fread(to, 1, bytes, handle_.get());
  if (std::ferror(handle_.get()) != 0) fail_on_file(name_, "read");
  return static_cast<std::int64_t>(count);
}

std::optional<std::int64_t> InputFile::skip(std::int64_t bytes) {
  struct stat status{};
  fstat(fileno(handle_.get()), &status);
  if (!S_ISREG(status.st_mode) || status.st_size < bytes) return {};
  const std::int64_t offset = ftello(handle_.get());
  if (status.st_size - offset < bytes || fseeko(handle_.get(), bytes, SEEK_CUR) != 0) return {};
  return offset;
}

void InputFile::read_at(std::int64_t offset, void* to, std::int64_t bytes) const {
  for (std::int64_t filled = 0; filled < bytes;) {
    const std::int64_t count = pread(fileno(handle_.get()), static_cast<char*>(to) + filled,
                                     bytes - filled, offset + filled);
    if (count < 0) fail_on_file(name_, "read");
    if (count == 0) fail("{}: the file shrank while it was being read", name_);
    filled += count;
  }
}

Array InputFile::read_rest() {
  // A pipe has no size, so its buffer doubles until a read falls short.
  struct stat status{};
  fstat(fileno(handle_.get()), &status);
  Array buffer({DType::u8, {status.st_size + 4096}});
  // Copying out of the system's cache is most of the work, so all threads do it for a large file.
  constexpr std::int64_t kPiece = 4 << 20;
  std::int64_t filled = status.st_size / kPiece * kPiece;
  if (const std::optional<std::int64_t> offset = filled > 0 ? skip(filled) : std::nullopt) {
    parallel_pieces(filled, kPiece, [&](std::int64_t first, std::int64_t last) {
      read_at(*offset + first, buffer.as<char>() + first, last - first);
    });
  } else {
    filled = 0;
  }
  filled += read(buffer.as<char>() + filled, buffer.size() - filled);
  while (filled == buffer.size()) {
    const Array larger({DType::u8, {2 * filled}});
    std::memcpy(larger.data, buffer.data, filled);
    buffer = larger;
    filled += read(buffer.as<char>() + filled, filled);
  }
  return {buffer, buffer.slice(0, 0, filled)};
}

}  // namespace ferry
