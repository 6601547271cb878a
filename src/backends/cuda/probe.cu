#include "backends/cuda/kernel.cuh"

namespace ferry::cuda {
namespace {

__global__ void probe() {}

}  // namespace

bool runs_hopper_code() {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, probe), "load ferry's kernels");
  return attributes.ptxVersion == 90;
}

}  // namespace ferry::cuda
