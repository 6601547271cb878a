// Stands in for the CUDA back end before `auto`. It offers a GPU that takes FERRY_GPU_START seconds
// to start and no time to work. Its dense products take FERRY_GPU_WORK seconds all the same, are
// left unset, and fail for float32. Its sparse ones are the CPU's.

#include <chrono>
#include <cstdlib>
#include <thread>

#include "ferry/error.hpp"
#include "runtime/host_device.hpp"
#include "runtime/offers.hpp"

namespace backend = ferry::backend;

namespace {

double seconds_in(const char* variable) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::stod(text) : 0;
}

}  // namespace

const backend::Entry ferry_backend{.find_devices = [] {
  const auto gemm = [](const backend::GemmCall& call) {
    if (call.dtype == ferry::DType::f32) throw ferry::OutOfMemory("the GPU is full");
    std::this_thread::sleep_for(std::chrono::duration<double>(seconds_in("FERRY_GPU_WORK")));
  };
  const auto plan_spmv = [](const ferry::Csr& matrix) {
    const ferry::Device cpu("cpu");
    return cpu.implementation().plan_spmv(cpu, matrix);
  };
  return backend::host_device("cuda:0", [] { return std::string("for tests"); },
                              {plan_spmv, gemm, nullptr, nullptr, nullptr});
}};

const backend::Offers ferry_offers = [](double /*within_seconds*/) {
  constexpr double kRate = 1e18;
  return std::vector<backend::Offer>{
      {"cuda:0", seconds_in("FERRY_GPU_START"), 0, kRate, {kRate, kRate, kRate, kRate}}};
};
