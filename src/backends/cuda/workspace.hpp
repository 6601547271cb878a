#pragma once

#include <list>
#include <mutex>
#include <vector>

#include "backends/cuda/context.hpp"

namespace ferry::cuda {

/// Memory that one kernel at a time has to itself, since it belongs to one stream.
struct Workspace {
  static constexpr std::int64_t kCounters = 1 << 14;
  static constexpr std::int64_t kScratchBytes = 1 << 20;

  /// Zero when a kernel starts, and it must leave them so.
  unsigned* counters;
  void* scratch;
};

/// A GPU's workspaces: one for each recent stream, and one for each stream of a captured graph,
/// which may be replayed anywhere.
class Workspaces {
 public:
  explicit Workspaces(int gpu_index) : gpu_index_(gpu_index) {}

  /// The GPU must be current.
  Workspace of(cudaStream_t stream);

 private:
  struct Lease {
    Workspaces* owner;
    unsigned long long stream_id;
    /// Zero outside a capture.
    unsigned long long capture_id;
    SharedMemory memory;
  };

  SharedMemory take_memory();
  void tie_to_graph(Lease& lease, cudaGraph_t graph);

  int gpu_index_;
  std::mutex mutex_;
  /// The most recently used first.
  std::list<Lease> of_streams_;
  std::list<Lease> of_graphs_;
  std::vector<SharedMemory> spare_;
};

}  // namespace ferry::cuda
