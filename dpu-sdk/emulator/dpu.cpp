#include "emulator/dpu.hpp"

#include <cstring>
#include <mutex>

#include "common/model.hpp"

namespace dpusdk {
namespace {

void initialise(std::span<std::uint8_t> memory, const Segment& segment) {
  overwrite(memory.subspan(segment.region.address & ~kMramBase, segment.region.size), segment.data);
}

/// The address space of freed DPUs is kept for later ones. Unmapping it would also leave holes
/// beside the host's large arrays, which some published programs read past.
struct SpareMemories {
  std::mutex mutex;
  std::vector<std::unique_ptr<Mapping>> list;
};

/// Never destroyed: the host's static objects may hold DPUs.
SpareMemories& spare_memories = *new SpareMemories;

}  // namespace

Dpu::Dpu() {
  const std::scoped_lock lock(spare_memories.mutex);
  if (spare_memories.list.empty()) {
    memory_ = std::make_unique<Mapping>(kWramBytes + kMramBytes);
  } else {
    memory_ = std::move(spare_memories.list.back());
    spare_memories.list.pop_back();
  }
}

Dpu::~Dpu() {
  memory_->clear();
  const std::scoped_lock lock(spare_memories.mutex);
  spare_memories.list.push_back(std::move(memory_));
}

void Dpu::set_variables(const Binary& binary) const {
  initialise(wram(), binary.wram);
  initialise(mram(), binary.mram);
  if (const auto rate = binary.symbols.find(kClockRateSymbol); rate != binary.symbols.end()) {
    const auto hertz = static_cast<std::uint32_t>(model::kClockHertz);
    std::memcpy(wram().data() + rate->second.address, &hertz,
                std::min<std::size_t>(sizeof hertz, rate->second.size));
  }
}

void Dpu::load(std::shared_ptr<const Program> next) {
  program = std::move(next);
  set_variables(program->binary());
  log.clear();
  has_faulted = false;
}

}  // namespace dpusdk
