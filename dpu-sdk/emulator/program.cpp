#include "emulator/program.hpp"

#include <dlfcn.h>
#include <sys/mman.h>

#include <mutex>
#include <stdexcept>
#include <system_error>

namespace dpusdk {
namespace {

std::FILE* file_in_memory(const Bytes& bytes) {
  std::FILE* file = fdopen(memfd_create("dpu-program", MFD_CLOEXEC), "w");
  if (file == nullptr || std::fwrite(bytes.data(), bytes.size(), 1, file) != 1 ||
      std::fflush(file) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot hold a DPU program's code");
  }
  return file;
}

void* load_library(std::FILE* file) {
  const std::string path = "/proc/self/fd/" + std::to_string(fileno(file));
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw std::invalid_argument(dlerror());
  return library;
}

}  // namespace

std::shared_ptr<const Program> Program::open(std::span<const std::uint8_t> file) {
  static std::mutex mutex;
  // Never destroyed: queued jobs may outlive `main`.
  static auto& loaded = *new std::map<std::string, std::weak_ptr<const Program>>;
  const std::scoped_lock lock(mutex);
  std::erase_if(loaded, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<const Program>& known = loaded[std::string(file.begin(), file.end())];
  std::shared_ptr<const Program> program = known.lock();
  if (!program) known = program = std::make_shared<Program>(decode(file));
  return program;
}

Program::Program(Binary binary)
    : binary_(std::move(binary)),
      code_file_(file_in_memory(binary_.code), std::fclose),
      library_(load_library(code_file_.get()), dlclose),
      entry_(reinterpret_cast<void (*)(Context*)>(dlsym(library_.get(), kEntryName))) {
  if (entry_ == nullptr) throw std::invalid_argument("the binary's code has no entry point");
}

const Region* Program::find(const std::string& symbol) const {
  const auto found = binary_.symbols.find(symbol);
  return found == binary_.symbols.end() ? nullptr : &found->second;
}

}  // namespace dpusdk
