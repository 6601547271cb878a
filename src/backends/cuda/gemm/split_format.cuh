#pragma once

#include <cuda_fp16.h>

#include "backends/cuda/gemm/product.cuh"

// A float32 operand as two float16 halves, for Hopper's tensor cores. A "line" is a row of A or a
// column of B. Each run of 128 values in a line, a slab, is scaled by a power of two so that its
// largest lies in [2^14, 2^15); a value is then `high + low / 2^11`, to 22 bits or more.
namespace ferry::cuda::split {

inline constexpr int kPanelLines = 128;
inline constexpr int kSlabDepth = 128;
inline constexpr float kLowWeight = 0x1p-11F;

/// Two scaled values, as the bits of two pairs of halves.
struct SplitPair {
  std::uint32_t high;
  std::uint32_t low;
};

__host__ __device__ inline SplitPair split_pair(float first, float second) {
  const __half2 high = __floats2half2_rn(first, second);
  const float2 kept = __half22float2(high);
  const __half2 low =
      __floats2half2_rn((first - kept.x) * (1 / kLowWeight), (second - kept.y) * (1 / kLowWeight));
  SplitPair pair;
  memcpy(&pair.high, &high, sizeof high);
  memcpy(&pair.low, &low, sizeof low);
  return pair;
}

/// The power of two by which to divide values whose largest magnitude has these bits.
constexpr int scale_exponent(unsigned largest_bits) {
  const int exponent = static_cast<int>(largest_bits >> 23) - 127 - 14;
  return exponent < -126 ? -126 : exponent;
}

constexpr float power_of_two(int exponent) {
  return __builtin_bit_cast(float, (exponent + 127) << 23);
}

/// A stage is 128 bytes of each line: 32 high halves, then their 32 low halves. Its 16-byte pieces
/// are swizzled as wgmma expects, so that one plain bulk copy brings it into shared memory.
inline constexpr int kStageDepth = 32;
inline constexpr int kLineBytes = 128;
inline constexpr int kStageBytes = kPanelLines * kLineBytes;
inline constexpr int kStagesPerSlab = kSlabDepth / kStageDepth;

constexpr int swizzled_offset(int line, int piece) {
  return line * kLineBytes + (piece ^ (line % 8)) * 16;
}

/// What the values of a panel are like. All zero for a panel of zeros.
struct alignas(16) PanelSummary {
  /// Keeps exponents positive, so that zero can stand for none.
  static constexpr int kBias = 1024;
  /// In place of the largest exponent, when the halves cannot hold some value.
  static constexpr unsigned kUnfit = 1 << 20;

  /// `kBias` plus the largest exponent of a scale, and `kBias` less the smallest.
  unsigned largest;
  unsigned smallest;
  unsigned nonzeros;
  unsigned arrivals;
};

/// Whether a tile must come from the general kernel: a panel is unfit, or the product of two
/// scales might not be a float32.
__device__ inline bool needs_general(const PanelSummary& a, const PanelSummary& b) {
  return a.largest + b.largest > 2 * PanelSummary::kBias + 127 ||
         a.smallest + b.smallest > 2 * PanelSummary::kBias + 149;
}

struct Operand {
  /// [panel][stage][kStageBytes]
  std::byte* halves;
  /// [panel][slab][line]: what undoes the scaling.
  float* scales;
  PanelSummary* summaries;
};

struct Operands {
  Operand a;
  Operand b;
  int slabs;
};

/// Fills `operands` from one product's matrices, in one launch.
void split_operands(Stream& stream, const Product<float>& product, const Operands& operands);

/// Writes every tile of the result that does not need the general kernel.
void multiply_halves(Stream& stream, const Product<float>& product, const Operands& operands);

}  // namespace ferry::cuda::split
