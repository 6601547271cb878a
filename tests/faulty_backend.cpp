// The CPU's answers with one planted fault in each workload, to show that --verify notices.

#include <cstring>

#include "ferry/ferry.hpp"
#include "runtime/host_device.hpp"

namespace {

using namespace ferry;

backend::Queue& cpu() { return Queue(Device("cpu")).implementation(); }

class ZeroSpmv : public backend::SpmvPlan {
 public:
  explicit ZeroSpmv(const Csr& matrix) : bytes_(matrix.rows() * size_of(matrix.dtype())) {}
  void multiply(backend::Queue& /*queue*/, const backend::SpmvCall& call) const override {
    std::memset(call.y, 0, bytes_);
  }
  void set_values(const Queue& /*queue*/, const Csr& /*matrix*/) override {}

 private:
  std::int64_t bytes_;
};

std::unique_ptr<backend::MlpPlan> plan_with_tf32_weights(
    const std::vector<backend::DenseLayer>& exact) {
  std::vector<backend::DenseLayer> layers = exact;
  for (backend::DenseLayer& layer : layers) {
    layer.weights = convert(layer.weights, DType::f32);
    auto* bits = layer.weights.as<std::uint32_t>();
    for (std::int64_t i = 0; i < layer.weights.size(); ++i) bits[i] = (bits[i] + 0x1000) & ~0x1fffU;
  }
  const Device device("cpu");
  return device.implementation().plan_mlp(device, layers, "auto");
}

void gemm_without_last_term(const backend::GemmCall& call) {
  backend::GemmCall shorter = call;
  --shorter.k;
  cpu().gemm(shorter);
}

void sobel_with_wrong_pixel(const backend::SobelCall& call) {
  cpu().sobel(call);
  call.edges(call.height / 2, call.width / 2) ^= 1;
}

void checksum_off_by_one(const backend::ChecksumCall& call) {
  cpu().checksum(call);
  ++*call.result;
}

}  // namespace

const backend::Entry ferry_backend{.find_devices = [] {
  return backend::host_device("faulty", [] { return std::string("wrong on purpose"); },
                              {[](const Csr& matrix) -> std::unique_ptr<backend::SpmvPlan> {
                                 return std::make_unique<ZeroSpmv>(matrix);
                               },
                               gemm_without_last_term, plan_with_tf32_weights,
                               sobel_with_wrong_pixel, checksum_off_by_one});
}};
