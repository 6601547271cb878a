#include "io/output_file.hpp"

#include <unistd.h>

#include <random>
#include <utility>

#include "io/input_file.hpp"

namespace ferry {
namespace {

namespace fs = std::filesystem;

/// Where writing to `path` lands, even if that file does not exist yet.
fs::path follow_links(fs::path path) {
  constexpr int kMostLinks = 40;
  std::error_code ignored;
  for (int links = 0; links < kMostLinks && fs::is_symlink(path, ignored); ++links) {
    path = path.parent_path() / fs::read_symlink(path, ignored);
  }
  return path;
}

}  // namespace

OutputFile::OutputFile(const fs::path& path) : name_(path) {
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  if (path == kStandardOutput) {
    // Opening it anew would truncate a file that the shell is appending to.
    std::fflush(stdout);
    file_ = fdopen(dup(STDOUT_FILENO), "wb");
  } else if (status.type() != fs::file_type::not_found && !fs::is_regular_file(status)) {
    file_ = std::fopen(path.c_str(), "wbe");
  } else if (!fs::exists(status) || access(path.c_str(), W_OK) == 0) {
    target_ = follow_links(path);
    std::random_device entropy;
    temporary_ = target_.parent_path() / fmt::format(".ferry-{:08x}{:08x}", entropy(), entropy());
    file_ = std::fopen(temporary_.c_str(), "wbxe");
  }
  if (file_ == nullptr) fail_on_file(name_, "write");
  if (fs::is_regular_file(status) && !temporary_.empty()) {
    fs::permissions(temporary_, status.permissions(), ignored);
  }
}

OutputFile::~OutputFile() {
  if (file_ != nullptr) std::fclose(file_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::write(const void* data, std::int64_t bytes) {
  if (std::cmp_not_equal(std::fwrite(data, 1, bytes, file_), bytes)) fail_on_file(name_, "write");
}

void OutputFile::commit() {
  if (std::fclose(std::exchange(file_, nullptr)) != 0) fail_on_file(name_, "write");
  if (temporary_.empty()) return;
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) fail_on_file(name_, "write");
  temporary_.clear();
}

}  // namespace ferry
