#include "runtime/offers.hpp"

#include <cuda.h>
#include <dlfcn.h>

#include "backends/cuda/context.hpp"

namespace ferry::cuda {
namespace {

constexpr double kDriverSeconds = 0.13;
/// With closing it at exit.
constexpr double kContextSeconds = 0.27;

/// Not through the runtime, any call of which starts the driver.
CUresult ask_for_context(int gpu, int& is_active) {
  static decltype(&cuDevicePrimaryCtxGetState) ask = nullptr;
  if (ask == nullptr) {
    void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (driver == nullptr) return CUDA_ERROR_NOT_INITIALIZED;
    ask = reinterpret_cast<decltype(ask)>(dlsym(driver, "cuDevicePrimaryCtxGetState"));
  }
  unsigned flags = 0;
  return ask(gpu, &flags, &is_active);
}

/// Shares of the peak that the card's attributes give. A GPU too old for ferry offers no rates.
backend::Offer describe(int gpu) {
  const auto attribute = [&](cudaDeviceAttr which) {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, which, gpu), "query the GPU");
    return static_cast<double>(value);
  };
  const double major = attribute(cudaDevAttrComputeCapabilityMajor);
  backend::Offer offer{"cuda:" + std::to_string(gpu), 0, 35e-6, major >= 9 ? 33e9 : 18e9, {}};
  if (major < 8) return offer;
  const double float32 =
      2 * 128 * attribute(cudaDevAttrMultiProcessorCount) * attribute(cudaDevAttrClockRate) * 1e3;
  const double bytes = 2 * attribute(cudaDevAttrMemoryClockRate) * 1e3 *
                       attribute(cudaDevAttrGlobalMemoryBusWidth) / 8;
  // Only Hopper runs the kernels for tensor cores.
  const bool is_hopper = major == 9;
  offer.rates = {
      0.8 * bytes, (is_hopper ? 2.0 : 0.4) * float32,
      (is_hopper ? 1.4 : 0.4) * float32 / attribute(cudaDevAttrSingleToDoublePrecisionPerfRatio),
      0.2 * float32};
  return offer;
}

std::vector<backend::Offer> find_offers(double within_seconds) {
  static bool has_driver = false;
  int ignored = 0;
  has_driver = has_driver || ask_for_context(0, ignored) == CUDA_SUCCESS;
  if (!has_driver && within_seconds < kDriverSeconds + kContextSeconds) return {};
  // Clock rates take milliseconds to read.
  static const std::vector<backend::Offer> gpus = [] {
    int count = 0;
    check(cudaGetDeviceCount(&count), "find a GPU");
    std::vector<backend::Offer> described(count);
    for (int gpu = 0; gpu < count; ++gpu) described[gpu] = describe(gpu);
    return described;
  }();
  // Remembered, since a short job would notice the microseconds that asking takes.
  static std::vector<int> running(gpus.size());
  std::vector<backend::Offer> offers;
  for (int gpu = 0; gpu < std::ssize(gpus); ++gpu) {
    if (gpus[gpu].rates.bytes == 0) continue;
    if (running[gpu] == 0) ask_for_context(gpu, running[gpu]);
    offers.emplace_back(gpus[gpu]).start_seconds = running[gpu] != 0 ? 0 : kContextSeconds;
  }
  return offers;
}

}  // namespace
}  // namespace ferry::cuda

const ferry::backend::Offers ferry_offers = ferry::cuda::find_offers;
