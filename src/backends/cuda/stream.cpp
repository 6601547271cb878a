#include "backends/cuda/stream.hpp"

#include <algorithm>

#include "runtime/arithmetic.hpp"

namespace ferry::cuda {
namespace {

std::shared_ptr<CUevent_st> new_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event), "create an event");
  return {event, cudaEventDestroy};
}

}  // namespace

Stream::~Stream() {
  if (!owned_) return;
  const CurrentGpu current(gpu_.index);
  cudaStreamDestroy(handle_);
}

void Stream::copy_bytes(void* to, const void* from, std::int64_t bytes, cudaMemcpyKind kind) {
  const CurrentGpu current(gpu_.index);
  check(cudaMemcpyAsync(to, from, bytes, kind, handle_), "copy memory");
}

void Stream::upload(void* to, const void* from, std::int64_t bytes) {
  copy_bytes(to, from, bytes, cudaMemcpyHostToDevice);
  finish();
}

void* Stream::allocate(std::int64_t bytes) {
  const CurrentGpu current(gpu_.index);
  void* memory = nullptr;
  // Whole words, since kernels load the aligned word that holds an array's last byte.
  const std::int64_t padded = round_up(std::max<std::int64_t>(bytes, 1), 4);
  check(cudaMallocFromPoolAsync(&memory, padded, gpu_.pool, handle_), "allocate memory");
  return memory;
}

void Stream::release(void* memory) noexcept {
  const CurrentGpu current(gpu_.index);
  cudaFreeAsync(memory, handle_);
}

SharedMemory Stream::allocate_shared(std::int64_t bytes) {
  return cuda::allocate_shared(gpu_.index, bytes);
}

void Stream::finish() {
  const CurrentGpu current(gpu_.index);
  check(cudaStreamSynchronize(handle_), "finish its work");
}

double Stream::time(const std::function<void()>& work) {
  const CurrentGpu current(gpu_.index);
  const auto start = new_event();
  const auto stop = new_event();
  check(cudaEventRecord(start.get(), handle_), "record an event");
  work();
  check(cudaEventRecord(stop.get(), handle_), "record an event");
  check(cudaEventSynchronize(stop.get()), "finish its work");
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()), "time its work");
  return milliseconds * 1e-3;
}

std::uintptr_t Stream::native_handle() const { return reinterpret_cast<std::uintptr_t>(handle_); }

Workspace Stream::workspace() {
  const CurrentGpu current(gpu_.index);
  return gpu_.workspaces.of(handle_);
}

void Stream::launch_untyped(const void* kernel, const Launch& shape, void** arguments) {
  constexpr int kDefaultSharedBytes = 32 << 10;  // The rest of 48 KiB is for static arrays.
  const CurrentGpu current(gpu_.index);
  if (shape.shared_bytes > kDefaultSharedBytes) {
    // The limit belongs to the kernel, so asking for just enough would race with other threads.
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               gpu_.most_shared_bytes),
          "reserve shared memory");
  }
  std::array<cudaLaunchAttribute, 4> attributes{};
  cudaLaunchConfig_t config{
      shape.grid, shape.threads,     static_cast<std::size_t>(shape.shared_bytes),
      handle_,    attributes.data(), 0};
  const auto add = [&](cudaLaunchAttributeID id) -> cudaLaunchAttributeValue& {
    attributes[config.numAttrs].id = id;
    return attributes[config.numAttrs++].val;
  };
  if (const auto [x, y, z] = shape.cluster; x * y * z > 1) {
    add(cudaLaunchAttributeClusterDimension).clusterDim = {x, y, z};
  }
  if (shape.cooperative) add(cudaLaunchAttributeCooperative).cooperative = 1;
  if (gpu_.is_hopper) {
    add(cudaLaunchAttributeProgrammaticStreamSerialization).programmaticStreamSerializationAllowed =
        1;
  }
  check(cudaLaunchKernelExC(&config, kernel, arguments), "launch a kernel");
}

}  // namespace ferry::cuda
