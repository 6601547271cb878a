#include <isa-l/crc.h>

#include <numeric>

#include "backends/cpu/cpu.hpp"
#include "runtime/parallel.hpp"
#include "runtime/vector_state.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/checksum.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

std::uint32_t sum_bytes(const std::uint8_t* data, std::int64_t size) {
  // Several distant streams keep more of the processor's prefetchers busy than one does.
  constexpr int kStreams = 4;
  const hn::ScalableTag<std::uint8_t> bytes;
  const hn::ScalableTag<std::uint64_t> wide;
  constexpr std::int64_t kLanes = hn::MaxLanes(bytes);
  const std::int64_t stream_size = size / (kStreams * kLanes) * kLanes;
  auto sums = hn::Zero(wide);
  for (std::int64_t i = 0; i < stream_size; i += kLanes) {
    auto step = hn::SumsOf8(hn::LoadU(bytes, data + i));
    for (int stream = 1; stream < kStreams; ++stream) {
      step = hn::Add(step, hn::SumsOf8(hn::LoadU(bytes, data + stream * stream_size + i)));
    }
    sums = hn::Add(sums, step);
  }
  const auto sum = static_cast<std::uint32_t>(hn::GetLane(hn::SumOfLanes(wide, sums)));
  return std::accumulate(data + kStreams * stream_size, data + size, sum);
}

}  // namespace
}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

HWY_EXPORT(sum_bytes);

void checksum(const backend::ChecksumCall& call) {
  constexpr std::int64_t kPiece = 1 << 20;
  const auto of_piece = [&](std::int64_t first) {
    const std::int64_t size = std::min(kPiece, call.size - first);
    return call.algorithm == Algorithm::sum32
               ? HWY_DYNAMIC_DISPATCH(sum_bytes)(call.data + first, size)
               : after_isal(crc32_gzip_refl(0, call.data + first, size));
  };
  if (call.size <= kPiece) {
    *call.result = of_piece(0);
    return;
  }
  std::vector<std::uint32_t> pieces(divide_up(call.size, kPiece));
  parallel_pieces(call.size, kPiece, [&](std::int64_t first, std::int64_t) {
    pieces[first / kPiece] = of_piece(first);
  });
  std::uint32_t total = 0;
  for (std::int64_t first = 0; first < call.size; first += kPiece) {
    total =
        combine(call.algorithm, total, pieces[first / kPiece], std::min(kPiece, call.size - first));
  }
  *call.result = total;
}

}  // namespace ferry::cpu
#endif
