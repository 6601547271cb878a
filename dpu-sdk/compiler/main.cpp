// dpu-upmem-dpurte-clang: runs clang's front end on each source, and links the results.

#include <llvm/Support/Program.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "compiler/failure.hpp"
#include "compiler/link.hpp"

namespace dpusdk {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

/// clang has failed, and has said why.
struct ClangFailure {};

class ScratchFolder {
 public:
  ScratchFolder() : path_(fs::temp_directory_path() / "dpu-clang-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) {
      throw std::system_error(errno, std::generic_category(), path_);
    }
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  [[nodiscard]] std::string file(std::string_view name) const { return fs::path(path_) / name; }

 private:
  std::string path_;
};

/// The DPU's headers and runtime.
fs::path target_folder() {
  return fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "share/upmem";
}

void run_clang(std::initializer_list<Words> parts) {
  std::vector<llvm::StringRef> command{DPU_SDK_CLANG};
  for (const Words& part : parts) command.insert(command.end(), part.begin(), part.end());
  std::string reason;
  const int status = llvm::sys::ExecuteAndWait(command.front(), command, {}, {}, 0, 0, &reason);
  if (status < 0) fail("cannot run {}: {}", DPU_SDK_CLANG, reason);
  if (status > 0) throw ClangFailure{};
}

/// Makes unoptimised LLVM bitcode, unless the options ask for something else.
void run_front_end(const Options& options, const Words& files) {
  const fs::path headers = target_folder() / "include";
  run_clang({// The one target with the DPU's type sizes that also has variable-length arrays.
             {"--target=renderscript32-unknown-none-eabi", "-fsigned-char", "-nostdlibinc",
              "-isystem", headers, "-include", "dpu_sdk/target.h"},
             options.front_end,
             {"-flto", "-Xclang", "-disable-llvm-passes", "-gline-tables-only",
              // So that faults name each file as the command did.
              "-fdebug-compilation-dir=/", "-ffp-contract=off",
              // Endless loops and null pointers are to become faults, not be optimised away.
              "-fno-finite-loops", "-fno-delete-null-pointer-checks", "-Qunused-arguments",
              // Programs use the *_INIT macros with and without a semicolon.
              "-Wno-extra-semi",
              // Programs were written for clang 12, which let all this pass.
              "-Wno-error=implicit-function-declaration", "-Wno-error=implicit-int",
              "-Wno-error=int-conversion", "-Wno-error=incompatible-function-pointer-types",
              "-Wno-deprecated-non-prototype", "-Wno-single-bit-bitfield-constant-conversion",
              "-Wno-unused-but-set-parameter", "-Wno-unused-but-set-variable"},
             files});
}

void write_file(const std::string& path, const Bytes& bytes) {
  std::ofstream file(path);
  file.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  if (file.flush()) return;
  const int reason = errno;
  // `make` would take a part of a binary for an up-to-date one.
  if (file.is_open() && fs::is_regular_file(fs::symlink_status(path))) fs::remove(path);
  throw std::system_error(reason, std::generic_category(), path);
}

void build_program(const Options& options) {
  const ScratchFolder scratch;
  Words objects;
  for (const std::string& input : options.inputs) {
    if (const fs::path kind = fs::path(input).extension(); kind != ".c" && kind != ".i") {
      objects.push_back(input);
      continue;
    }
    objects.push_back(scratch.file(fmt::format("{}.o", objects.size())));
    run_front_end(options, {"-c", input, "-o", objects.back()});
  }

  const std::string object = scratch.file("host.o");
  const std::string library = scratch.file("host.so");
  Binary binary = link(objects, target_folder() / "lib/libruntime.a", options, object);
  run_clang({{"-shared", "-nostartfiles", "-s", object, "-o", library, "-lm"}});
  binary.code = read_file(library);
  write_file(options.output.empty() ? "a.out" : options.output, encode(binary));
}

void run(const Options& options) {
  for (const fs::path input : options.inputs) {
    if (input.extension() == ".s" || input.extension() == ".S") {
      fail("{}: DPU assembly is not supported; write it in C", input.string());
    }
  }
  if (options.links) return build_program(options);
  Words files = options.inputs;
  if (!options.output.empty()) files.insert(files.end(), {"-o", options.output});
  run_front_end(options, files);
}

}  // namespace
}  // namespace dpusdk

int main(int count, char** words) {
  try {
    dpusdk::run(dpusdk::parse_options(std::vector<std::string_view>(words + 1, words + count)));
    return EXIT_SUCCESS;
  } catch (const dpusdk::ClangFailure&) {
    return EXIT_FAILURE;
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "dpu-upmem-dpurte-clang: error: %s\n", failure.what());
    return EXIT_FAILURE;
  }
}
