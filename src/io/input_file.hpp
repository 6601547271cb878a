#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "ferry/array.hpp"
#include "io/words.hpp"
#include "runtime/fail.hpp"

namespace ferry {

/// A file or pipe, read from front to back. Failures are FileErrors that name it.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);
  static InputFile standard_input();

  /// Fills `to`, short of `bytes` only at the end of the file.
  std::int64_t read(void* to, std::int64_t bytes);
  /// Passes over so many bytes, and gives their offset for `read_at`. Empty, with nothing passed
  /// over, for a pipe or a file that has fewer left.
  std::optional<std::int64_t> skip(std::int64_t bytes);
  /// Fills `to` with bytes that were skipped. Threads may call it at once.
  void read_at(std::int64_t offset, void* to, std::int64_t bytes) const;
  /// The next byte, which is still to be read, or EOF.
  int peek() { return std::ungetc(std::fgetc(handle_.get()), handle_.get()); }
  /// All that is left, as uint8.
  Array read_rest();

 private:
  using Handle = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;
  InputFile(std::string name, Handle handle) : name_(std::move(name)), handle_(std::move(handle)) {}

  std::string name_;
  Handle handle_;
};

/// Throws FileError for the current `errno`: "NAME: cannot ACTION: REASON".
[[noreturn]] void fail_on_file(const std::string& name, std::string_view action);

inline std::string_view text_of(const Array& bytes) {
  return {bytes.as<char>(), static_cast<std::size_t>(bytes.size())};
}

/// Calls `work`, and puts `place` before the message of any InputError about content.
template <class Work>
auto within(std::string_view place, const Work& work) {
  try {
    return work();
  } catch (const FileError&) {
    throw;
  } catch (const InputError& error) {
    fail("{}: {}", place, error.what());
  }
}

}  // namespace ferry
