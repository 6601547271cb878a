#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#include "backends/cuda/stream.hpp"
#include "ferry/error.hpp"
#include "runtime/arithmetic.hpp"

// What the kernels of all workloads share.
namespace ferry::cuda {

using backend::Matrices;

inline constexpr int kWarp = 32;
inline constexpr unsigned kAllLanes = 0xffffffffU;

/// The sum over each aligned group of `lanes` lanes, a power of two, in all of them.
template <class T>
__device__ T sum_over_lanes(T value, int lanes = kWarp) {
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    value += __shfl_xor_sync(kAllLanes, value, distance);
  }
  return value;
}

/// True in the last of `count` threads to call it, which then sees what the others wrote to global
/// memory before they did. The counter is left at zero.
__device__ inline bool counts_last(unsigned* counter, unsigned count) {
  __threadfence();
  const bool last = atomicInc(counter, count - 1) == count - 1;
  __threadfence();
  return last;
}

/// The same for whole blocks.
__device__ inline bool arrives_last(unsigned* counter, unsigned blocks) {
  __syncthreads();
  return __syncthreads_or(threadIdx.x + threadIdx.y == 0 && counts_last(counter, blocks)) != 0;
}

/// See `Stream::launch`.
__device__ inline void await_earlier_kernel() {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
}

__device__ inline void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
}

__device__ inline void prefetch_to_l2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

/// Loads data that is read once, so that it pushes nothing out of the L1 cache.
template <class T>
__device__ T load_once(const T* from) {
  static_assert(sizeof(T) == 4 || sizeof(T) == 8 || sizeof(T) % 16 == 0);
  unsigned words[sizeof(T) / 4];
  if constexpr (sizeof(T) == 4) {
    asm volatile("ld.global.nc.L1::no_allocate.b32 %0, [%1];" : "=r"(words[0]) : "l"(from));
  } else if constexpr (sizeof(T) == 8) {
    asm volatile("ld.global.nc.L1::no_allocate.v2.b32 {%0, %1}, [%2];"
                 : "=r"(words[0]), "=r"(words[1])
                 : "l"(from));
  } else {
#pragma unroll
    for (unsigned i = 0; i < sizeof(T) / 4; i += 4) {
      asm volatile("ld.global.nc.L1::no_allocate.v4.b32 {%0, %1, %2, %3}, [%4];"
                   : "=r"(words[i]), "=r"(words[i + 1]), "=r"(words[i + 2]), "=r"(words[i + 3])
                   : "l"(reinterpret_cast<const unsigned*>(from) + i));
    }
  }
  T value;
  memcpy(&value, words, sizeof value);
  return value;
}

__device__ inline std::uint32_t shared_address(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}

/// A grid of this many blocks. Throws InputError past CUDA's limit.
inline dim3 blocks(std::int64_t count, std::int64_t second_axis = 1) {
  if (count > INT32_MAX) throw InputError("the job needs 2^31 thread blocks or more; split it");
  return {static_cast<unsigned>(count), static_cast<unsigned>(second_axis)};
}

}  // namespace ferry::cuda
