#include "backends/cuda/workspace.hpp"

#include <algorithm>

namespace ferry::cuda {
namespace {

constexpr std::int64_t kCounterBytes = Workspace::kCounters * sizeof(unsigned);

/// CUDA does not say when a stream is destroyed, so the longest unused one gives way.
constexpr std::size_t kMostStreams = 128;

}  // namespace

Workspace Workspaces::of(cudaStream_t stream) {
  auto status = cudaStreamCaptureStatusNone;
  unsigned long long capture_id = 0;
  cudaGraph_t graph = nullptr;
  check(cudaStreamGetCaptureInfo(stream, &status, &capture_id, &graph), "query a stream");
  const bool capturing = status == cudaStreamCaptureStatusActive;
  // A handle can be reused while its old stream still runs, which an id cannot; but a capturing
  // stream will not give its id.
  unsigned long long stream_id = reinterpret_cast<std::uintptr_t>(stream);
  if (!capturing) {
    capture_id = 0;
    check(cudaStreamGetId(stream, &stream_id), "query a stream");
  }

  std::list<Lease> evicted;  // Freed after the lock is released, because freeing waits for the GPU.
  std::unique_lock lock(mutex_);
  std::list<Lease>& leases = capturing ? of_graphs_ : of_streams_;
  auto lease = std::ranges::find_if(leases, [&](const Lease& held) {
    return held.stream_id == stream_id && held.capture_id == capture_id;
  });
  if (lease == leases.end()) {
    lock.unlock();
    std::list<Lease> fresh{{this, stream_id, capture_id, take_memory()}};
    lease = fresh.begin();
    if (capturing) tie_to_graph(*lease, graph);
    lock.lock();
    leases.splice(leases.begin(), fresh);
    if (of_streams_.size() > kMostStreams && !capturing) {
      evicted.splice(evicted.end(), of_streams_, std::prev(of_streams_.end()));
    }
  }
  leases.splice(leases.begin(), leases, lease);
  auto* counters = static_cast<unsigned*>(lease->memory.get());
  return {counters, counters + Workspace::kCounters};
}

SharedMemory Workspaces::take_memory() {
  if (const std::scoped_lock lock(mutex_); !spare_.empty()) {
    SharedMemory memory = std::move(spare_.back());
    spare_.pop_back();
    return memory;
  }
  SharedMemory memory = allocate_shared(gpu_index_, kCounterBytes + Workspace::kScratchBytes);
  const OutsideCapture outside;
  cudaStream_t aside = nullptr;
  check(cudaStreamCreateWithFlags(&aside, cudaStreamNonBlocking), "create a stream");
  const std::shared_ptr<CUstream_st> owner(aside, cudaStreamDestroy);
  check(cudaMemsetAsync(memory.get(), 0, kCounterBytes, aside), "clear a workspace");
  check(cudaStreamSynchronize(aside), "clear a workspace");
  return memory;
}

void Workspaces::tie_to_graph(Lease& lease, cudaGraph_t graph) {
  // CUDA calls this when the graph and all its launches are gone. It may make no CUDA call.
  const auto give_back = [](void* address) {
    auto* ended = static_cast<Lease*>(address);
    Workspaces& owner = *ended->owner;
    const std::scoped_lock lock(owner.mutex_);
    owner.spare_.push_back(std::move(ended->memory));
    owner.of_graphs_.remove_if([&](const Lease& held) { return &held == ended; });
  };
  cudaUserObject_t object = nullptr;
  check(cudaUserObjectCreate(&object, &lease, give_back, 1, cudaUserObjectNoDestructorSync),
        "tie a workspace to a graph");
  check(cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove),
        "tie a workspace to a graph");
}

}  // namespace ferry::cuda
