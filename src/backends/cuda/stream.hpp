#pragma once

#include <array>

#include "backends/cuda/workspace.hpp"
#include "runtime/backend.hpp"
#include "runtime/plan_memory.hpp"

namespace ferry::cuda {

/// A started GPU.
struct Gpu {
  explicit Gpu(int index);

  int index;
  int multiprocessors = 0;
  /// The dynamic shared memory that a block may ask for, beside up to 1 KiB of static arrays.
  int most_shared_bytes = 0;
  /// Whether the Hopper machine code runs here, with its clusters, bulk copies and wgmma.
  bool is_hopper = false;
  cudaMemPool_t pool = nullptr;
  Workspaces workspaces;
};

struct Launch {
  dim3 grid;
  dim3 threads;
  int shared_bytes = 0;
  /// Blocks per cluster. More than one needs Hopper.
  dim3 cluster = 1;
  /// All blocks are resident at once, and may wait for one another.
  bool cooperative = false;
};

class Stream final : public backend::Queue {
 public:
  Stream(Gpu& gpu, cudaStream_t handle, bool owned) : gpu_(gpu), handle_(handle), owned_(owned) {}
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() override;

  void upload(void* to, const void* from, std::int64_t bytes) override;
  void download(void* to, const void* from, std::int64_t bytes) override;
  void convert(const ConstView& from, const View& to) override;
  void* allocate(std::int64_t bytes) override;
  void release(void* memory) noexcept override;
  SharedMemory allocate_shared(std::int64_t bytes) override;
  void finish() override;
  double time(const std::function<void()>& work) override;
  [[nodiscard]] std::uintptr_t native_handle() const override;

  void gemm(const backend::GemmCall& call) override;
  void sobel(const backend::SobelCall& call) override;
  void checksum(const backend::ChecksumCall& call) override;

  [[nodiscard]] const Gpu& gpu() const { return gpu_; }
  Workspace workspace();

  /// Memory from the pool, which goes back in stream order.
  auto scratch(std::int64_t bytes) {
    const auto give_back = [this](void* memory) { release(memory); };
    return std::unique_ptr<void, decltype(give_back)>(bytes > 0 ? allocate(bytes) : nullptr,
                                                      give_back);
  }

  /// On Hopper a kernel may start while the one before it ends, which hides most of the cost of a
  /// launch. So every kernel calls `await_earlier_kernel` before it touches memory that may change.
  template <class... Parameters>
  void launch(void (*kernel)(Parameters...), const Launch& shape,
              std::type_identity_t<Parameters>... arguments) {
    std::array<void*, sizeof...(Parameters)> addresses{&arguments...};
    launch_untyped(reinterpret_cast<const void*>(kernel), shape, addresses.data());
  }

 private:
  void launch_untyped(const void* kernel, const Launch& shape, void** arguments);
  void copy_bytes(void* to, const void* from, std::int64_t bytes, cudaMemcpyKind kind);

  Gpu& gpu_;
  cudaStream_t handle_;
  bool owned_;
};

std::unique_ptr<backend::SpmvPlan> plan_spmv(const ferry::Queue& queue, const Csr& matrix);
backend::SpmvFormats* spmv_formats();
std::unique_ptr<backend::MlpPlan> plan_mlp(const ferry::Queue& queue,
                                           const std::vector<backend::DenseLayer>& layers,
                                           std::string_view variant);

/// Whether the driver chose the Hopper machine code for the current GPU.
bool runs_hopper_code();

}  // namespace ferry::cuda
