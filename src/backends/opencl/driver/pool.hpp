#pragma once

#include <algorithm>
#include <deque>
#include <mutex>

#include "backends/opencl/driver/context.hpp"

namespace ferry::opencl {

/// Buffers that a stream gave back, kept because drivers are slow to make and free them.
class Pool {
 public:
  explicit Pool(Context& context)
      : context_(context),
        most_bytes_(std::min<cl_ulong>(context.device.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>() / 16,
                                       cl_ulong{1} << 30)) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() {
    for (const Spare& spare : spares_) context_.release(spare.memory);
  }

  void* take(std::int64_t bytes) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(spares_, bytes, &Spare::bytes);
    if (found == spares_.end()) return context_.allocate(bytes);
    void* memory = found->memory;
    bytes_ -= bytes;
    spares_.erase(found);
    return memory;
  }

  void give_back(void* memory) {
    constexpr std::size_t kMostSpares = 32;
    const std::scoped_lock lock(mutex_);
    bytes_ += spares_.emplace_front(memory, context_.size_of(memory)).bytes;
    for (; bytes_ > most_bytes_ || spares_.size() > kMostSpares; spares_.pop_back()) {
      bytes_ -= spares_.back().bytes;
      context_.release(spares_.back().memory);
    }
  }

 private:
  struct Spare {
    void* memory;
    std::int64_t bytes;
  };

  Context& context_;
  const std::int64_t most_bytes_;
  std::mutex mutex_;
  /// The latest first.
  std::deque<Spare> spares_;
  std::int64_t bytes_ = 0;
};

}  // namespace ferry::opencl
