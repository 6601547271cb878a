#pragma once

#include "backends/cuda/kernel.cuh"

// Hopper's instructions, one small function each.
namespace ferry::cuda::hopper {

inline constexpr int kWarpgroup = 128;

/// An mbarrier in shared memory. A phase ends when all arrivals and all expected bytes are in.
class Barrier {
 public:
  __device__ void init(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address()), "r"(arrivals));
  }

  __device__ void arrive_expecting(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address()),
                 "r"(bytes)
                 : "memory");
  }

  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address()) : "memory");
  }

  /// Arrives at this barrier's twin in a block of the cluster.
  __device__ void arrive_in_block(int rank) {
    asm volatile(
        "{ .reg .b32 remote; mapa.shared::cluster.u32 remote, %0, %1;"
        "mbarrier.arrive.shared::cluster.b64 _, [remote]; }" ::"r"(address()),
        "r"(rank)
        : "memory");
  }

  /// Waits for the end of the phase with this parity.
  __device__ void wait(unsigned parity) {
    for (unsigned ended = 0; ended == 0;) {
      asm volatile(
          "{ .reg .pred ended; mbarrier.try_wait.parity.shared::cta.b64 ended, [%1], %2;"
          "selp.u32 %0, 1, 0, ended; }"
          : "=r"(ended)
          : "r"(address()), "r"(parity)
          : "memory");
    }
  }

  [[nodiscard]] __device__ std::uint32_t address() const { return shared_address(&state_); }

 private:
  std::uint64_t state_;
};

/// A place in a ring of stages, and the parity of the current lap.
template <int kStages>
struct RingPosition {
  int stage = 0;
  unsigned parity = 0;

  __device__ void advance() {
    if (++stage < kStages) return;
    stage = 0;
    parity ^= 1;
  }
};

/// Shows initialised barriers to the copy engine and the cluster, at the next barrier.
__device__ inline void publish_barriers() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

/// Orders no ordinary stores, which would cost a fence across the whole GPU.
__device__ inline void sync_cluster() {
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

/// Also shows what each block wrote to its own shared memory to the others.
__device__ inline void sync_cluster_shared() {
  asm volatile("fence.release.sync_restrict::shared::cta.cluster;" ::: "memory");
  sync_cluster();
  asm volatile("fence.acquire.sync_restrict::shared::cluster.cluster;" ::: "memory");
}

/// A turn that two warpgroups pass through a named barrier, from 1 to 15.
__device__ inline void await_turn(int barrier) {
  asm volatile("bar.sync %0, %1;" ::"r"(barrier), "n"(2 * kWarpgroup) : "memory");
}

__device__ inline void pass_turn(int barrier) {
  asm volatile("bar.arrive %0, %1;" ::"r"(barrier), "n"(2 * kWarpgroup) : "memory");
}

/// Writes to the same place in a block of the cluster, and reports the bytes to its `done`. Unlike
/// a store before a cluster barrier, it needs no fence.
__device__ inline void send_to_block(int rank, float* to, float value, Barrier& done) {
  asm volatile(
      "{ .reg .b32 to, done; mapa.shared::cluster.u32 to, %0, %3; mapa.shared::cluster.u32 done, "
      "%2, %3;"
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [to], %1, [done]; }" ::"r"(
          shared_address(to)),
      "r"(__float_as_uint(value)), "r"(done.address()), "r"(rank)
      : "memory");
}

/// A bulk copy by the TMA engine, which reports its bytes to `done`.
__device__ inline void bulk_load(void* to, const void* from, int bytes, Barrier& done) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
          "r"(shared_address(to)),
      "l"(from), "r"(bytes), "r"(done.address())
      : "memory");
}

/// The same, to the same place and barrier in both blocks of a cluster of two.
__device__ inline void bulk_load_to_pair(void* to, const void* from, int bytes, Barrier& done) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster "
      "[%0], [%1], %2, [%3], %4;" ::"r"(shared_address(to)),
      "l"(from), "r"(bytes), "r"(done.address()), "h"(std::uint16_t{3})
      : "memory");
}

template <int kRegisters>
__device__ void give_up_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

template <int kRegisters>
__device__ void claim_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

/// Describes lines of 128 swizzled bytes, starting on a multiple of 1024, to wgmma. Adding
/// `kNextDepth` moves it 16 halves along the lines.
__device__ inline std::uint64_t describe_lines(const void* lines) {
  constexpr std::uint64_t kSwizzle128 = 1ULL << 62;
  constexpr std::uint64_t kEightLinesApart = std::uint64_t{1024 >> 4} << 32;
  return kSwizzle128 | kEightLinesApart | (shared_address(lines) & 0x3ffff) >> 4;
}
inline constexpr int kNextDepth = 2;

/// Orders register accesses before the wgmma instructions that follow.
__device__ inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

__device__ inline void commit_products() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/// Waits until at most `kPending` committed groups are unfinished.
template <int kPending>
__device__ void await_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

/// Keeps the compiler from moving uses of the sums across this point: it cannot see that wgmma
/// writes them long after it is issued.
template <int kCount>
__device__ void pin(float (&sums)[kCount]) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) asm volatile("" : "+f"(sums[i])::"memory");
}

// Inline assembly takes no arrays, so the operands are spelled out.
#define FERRY_SUMS_8(s, i)                                                                    \
  "+f"(s[i]), "+f"(s[i + 1]), "+f"(s[i + 2]), "+f"(s[i + 3]), "+f"(s[i + 4]), "+f"(s[i + 5]), \
      "+f"(s[i + 6]), "+f"(s[i + 7])
#define FERRY_SUMS_32(s, i) \
  FERRY_SUMS_8(s, i), FERRY_SUMS_8(s, i + 8), FERRY_SUMS_8(s, i + 16), FERRY_SUMS_8(s, i + 24)
#define FERRY_FIRST_32                                                                         \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, " \
  "%20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define FERRY_FIRST_64                                                            \
  FERRY_FIRST_32                                                                  \
  ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, " \
  "%47, %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"

/// `sums = a * b`, plus the old sums if `adds`: 64 x 128 by a depth of 16, from shared memory.
__device__ inline void wgmma(float (&sums)[64], std::uint64_t a, std::uint64_t b, bool adds) {
  asm volatile(
      "{ .reg .pred adds; setp.ne.b32 adds, %66, 0;"
      "wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 {" FERRY_FIRST_64
      "}, %64, %65, adds, 1, 1, 0, 0; }"
      : FERRY_SUMS_32(sums, 0), FERRY_SUMS_32(sums, 32)
      : "l"(a), "l"(b), "r"(int{adds}));
}

/// The same for 64 x 64, with `a` in registers, as pairs of halves laid out like eight sums.
__device__ inline void wgmma(float (&sums)[32], const std::uint32_t* a, std::uint64_t b,
                             bool adds) {
  asm volatile(
      "{ .reg .pred adds; setp.ne.b32 adds, %37, 0;"
      "wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 {" FERRY_FIRST_32
      "}, {%32, %33, %34, %35}, %36, adds, 1, 1, 0; }"
      : FERRY_SUMS_32(sums, 0)
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(int{adds}));
}

}  // namespace ferry::cuda::hopper
