#pragma once

#include "common/hardware.hpp"
#include "emulator/mapping.hpp"
#include "emulator/program.hpp"

namespace dpusdk {

/// The symbol that a program has if it prints. Its size is the log's limit.
inline constexpr const char* kLogSymbol = "__stdout_buffer";

/// What a DPU keeps from one launch to the next.
class Dpu {
 public:
  Dpu();
  Dpu(const Dpu&) = delete;
  Dpu& operator=(const Dpu&) = delete;
  ~Dpu();

  [[nodiscard]] std::span<std::uint8_t> wram() const { return memory_->bytes().first(kWramBytes); }
  [[nodiscard]] std::span<std::uint8_t> mram() const { return memory_->bytes().last(kMramBytes); }

  /// The rest of both memories keeps its contents.
  void set_variables(const Binary& binary) const;
  void load(std::shared_ptr<const Program> next);

  std::shared_ptr<const Program> program;
  /// What the last launch printed, up to just past the limit.
  std::string log;
  bool has_faulted = false;

 private:
  std::unique_ptr<Mapping> memory_;
};

}  // namespace dpusdk
