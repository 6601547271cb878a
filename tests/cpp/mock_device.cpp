#include "mock_device.hpp"

#include <map>
#include <mutex>
#include <set>

#include "runtime/backend.hpp"

namespace ferry::test {
namespace mock {
namespace {

/// Turns a host address into the device's, which no host can use, and back.
template <class T>
T* flipped(T* address) {
  return std::bit_cast<T*>(std::bit_cast<std::uintptr_t>(address) ^ std::uintptr_t{1} << 62);
}

template <class T>
backend::Matrices<T> flipped(backend::Matrices<T> matrices) {
  matrices.data = flipped(matrices.data);
  return matrices;
}

template <class Void>
BasicView<Void> flipped(const BasicView<Void>& view) {
  return {flipped(view.data), view.dtype, view.shape, view.strides};
}

Queue cpu() { return Device("cpu"); }

class MockQueue : public backend::Queue {
 public:
  void upload(void* to, const void* from, std::int64_t bytes) override {
    count(traffic.uploaded, from, bytes);
    Queue::upload(flipped(to), from, bytes);
  }
  void download(void* to, const void* from, std::int64_t bytes) override {
    count(traffic.downloaded, to, bytes);
    Queue::upload(to, flipped(from), bytes);
  }
  void convert(const ConstView& from, const View& to) override {
    Queue::convert(flipped(from), flipped(to));
  }

  void* allocate(std::int64_t bytes) override {
    const std::scoped_lock lock(mutex_);
    if (traffic.allocated + bytes > kMemoryBytes) throw OutOfMemory("the mock's memory is full");
    traffic.allocated += bytes;
    return sizes_.emplace(flipped(Queue::allocate(bytes)), bytes).first->first;
  }
  void release(void* memory) noexcept override {
    const std::scoped_lock lock(mutex_);
    traffic.allocated -= sizes_.extract(memory).mapped();
    Queue::release(flipped(memory));
  }
  void* pin(void* host) {
    const std::scoped_lock lock(mutex_);
    pinned_.insert(host);
    return host;
  }

  void gemm(const backend::GemmCall& call) override {
    backend::GemmCall on_host = call;
    on_host.a = flipped(call.a);
    on_host.b = flipped(call.b);
    on_host.c = flipped(call.c);
    cpu().implementation().gemm(on_host);
  }
  void sobel(const backend::SobelCall& call) override {
    backend::SobelCall on_host = call;
    on_host.image = flipped(call.image);
    on_host.edges = flipped(call.edges);
    cpu().implementation().sobel(on_host);
  }
  void checksum(const backend::ChecksumCall& call) override {
    cpu().implementation().checksum(
        {flipped(call.data), call.size, call.algorithm, flipped(call.result)});
  }

 private:
  void count(std::atomic<std::int64_t>& total, const void* host, std::int64_t bytes) {
    const std::scoped_lock lock(mutex_);
    total += bytes;
    if (!pinned_.contains(host)) traffic.unpinned += bytes;
  }

  std::mutex mutex_;
  std::map<void*, std::int64_t> sizes_;
  std::set<const void*> pinned_;
};

class MockSpmv : public backend::SpmvPlan {
 public:
  explicit MockSpmv(std::unique_ptr<backend::SpmvPlan> on_cpu) : on_cpu_(std::move(on_cpu)) {}
  void multiply(backend::Queue& /*queue*/, const backend::SpmvCall& call) const override {
    on_cpu_->multiply(cpu().implementation(),
                      {flipped(call.x), flipped(call.y), call.alpha, call.beta});
  }
  void set_values(const Queue& /*queue*/, const Csr& matrix) override {
    on_cpu_->set_values(cpu(), matrix);
  }

 private:
  std::unique_ptr<backend::SpmvPlan> on_cpu_;
};

class MockMlp : public backend::MlpPlan {
 public:
  explicit MockMlp(std::unique_ptr<backend::MlpPlan> on_cpu) : on_cpu_(std::move(on_cpu)) {}
  void run(backend::Queue& /*queue*/, const backend::MlpCall& call) const override {
    on_cpu_->run(cpu().implementation(), {flipped(call.x), flipped(call.y), call.batch});
  }

 private:
  std::unique_ptr<backend::MlpPlan> on_cpu_;
};

class MockDevice : public backend::Device {
 public:
  MockDevice() : Device("mock") {}

  [[nodiscard]] std::string description() const override { return "for tests"; }
  [[nodiscard]] bool uses_host_memory() const override { return false; }
  [[nodiscard]] std::int64_t memory_bytes() override { return kMemoryBytes; }
  [[nodiscard]] bool needs_staging(const void* /*host*/) override { return true; }
  [[nodiscard]] void* allocate_pinned(std::int64_t bytes) override {
    return queue_->pin(Device::allocate_pinned(bytes));
  }
  std::shared_ptr<backend::Queue> default_queue() override { return queue_; }

  std::unique_ptr<backend::SpmvPlan> plan_spmv(const Queue& /*queue*/, const Csr& matrix) override {
    return std::make_unique<MockSpmv>(cpu().device().implementation().plan_spmv(cpu(), matrix));
  }
  std::unique_ptr<backend::MlpPlan> plan_mlp(const Queue& /*queue*/,
                                             const std::vector<backend::DenseLayer>& layers,
                                             std::string_view variant) override {
    return std::make_unique<MockMlp>(
        cpu().device().implementation().plan_mlp(cpu(), layers, variant));
  }

 private:
  std::shared_ptr<MockQueue> queue_ = std::make_shared<MockQueue>();
};

}  // namespace

Device device() {
  static MockDevice mock;
  return Device(mock);
}

}  // namespace mock

void OnSeparateDevice::SetUp() {
  if (GetParam() == "mock") return;
  try {
    queue_ = Queue::create(Device(GetParam()));
  } catch (const DeviceError& absent) {
    GTEST_SKIP() << absent.what();
  }
}

void OnSeparateDevice::TearDown() { EXPECT_EQ(mock::traffic.allocated, 0); }

}  // namespace ferry::test
