#include "backends/reference/reference.hpp"
#include "runtime/host_device.hpp"

const ferry::backend::Entry ferry_backend{.find_devices = [] {
  using namespace ferry::reference;
  return ferry::backend::host_device(
      "reference", [] { return std::string("plain loops in float64 and exact integers"); },
      {plan_spmv, gemm, plan_mlp, sobel, checksum});
}};
