// A thread walks down a strip 16 pixels wide, keeping each row's differences and sums in registers.
// Pixels go two at a time as half-precision subnormals: a byte in the low bits of a half is that
// number times 2^-24, and sums of them stay exact up to 2048.

#include <cuda_fp16.h>

#include "backends/cuda/kernel.cuh"

namespace ferry::cuda {
namespace {

constexpr int kThreads = 128;
constexpr int kRows = 4;
constexpr int kPixels = 16;
constexpr int kWords = kPixels / 4;
constexpr int kPairs = kPixels / 2;

struct Strips {
  backend::SobelCall call;
  int across;
  int down;
  /// Undoes the 2^-24, and lifts a root that the hardware puts just under a whole number.
  float factor;
};

/// The 18 pixels under a thread's windows in one row.
struct Span {
  std::uint32_t words[kWords + 1];
};

/// `kAligned` promises that every row starts on 16 bytes and that the width is a multiple of 16.
template <int kReach, bool kAligned>
__device__ Span load_span(const std::uint8_t* row, int x, int width) {
  const auto pixel = [&](int offset) -> std::uint32_t {
    return __ldg(row + min(max(x + offset, 0), width - 1));
  };
  Span span;
  if constexpr (kAligned) {
    const uint4 own = __ldg(reinterpret_cast<const uint4*>(row + x));
    const std::uint32_t first = pixel(kReach == 1 ? -1 : kPixels);
    const std::uint32_t last = pixel(kPixels + 1 - kReach);
    if constexpr (kReach == 0) return {own.x, own.y, own.z, own.w, first | last << 8};
    span = {__byte_perm(first, own.x, 0x6540), __byte_perm(own.x, own.y, 0x6543),
            __byte_perm(own.y, own.z, 0x6543), __byte_perm(own.z, own.w, 0x6543),
            __byte_perm(own.w, last, 0x6543)};
  } else if (x >= kPixels && x + 2 * kPixels - 8 <= width) {
    const auto address = reinterpret_cast<std::uintptr_t>(row + x - kReach);
    const auto* aligned = reinterpret_cast<const std::uint32_t*>(address & ~std::uintptr_t{3});
#pragma unroll
    for (int i = 0; i <= kWords; ++i) {
      span.words[i] = __funnelshift_r(__ldg(aligned + i), __ldg(aligned + i + 1), address % 4 * 8);
    }
  } else {
#pragma unroll
    for (int i = 0; i <= kWords; ++i) {
      const int at = 4 * i - kReach;
      span.words[i] = pixel(at) | pixel(at + 1) << 8 | pixel(at + 2) << 16 | pixel(at + 3) << 24;
    }
  }
  return span;
}

/// For each pair of pixels, one row of its two windows: right less left, and 1-2-1 summed.
struct RowTerms {
  __half2 difference[kPairs];
  __half2 sum[kPairs];

  __device__ explicit RowTerms(const Span& span) {
    const auto even_pair = [&](int i) {
      return __byte_perm(span.words[i / 2], 0, i % 2 == 0 ? 0x4140 : 0x4342);
    };
    const auto as_halves = [](std::uint32_t bits) { return *reinterpret_cast<__half2*>(&bits); };
#pragma unroll
    for (int i = 0; i < kPairs; ++i) {
      const __half2 left = as_halves(even_pair(i));
      const __half2 right = as_halves(even_pair(i + 1));
      const __half2 middle = as_halves(__byte_perm(even_pair(i), even_pair(i + 1), 0x5432));
      difference[i] = __hsub2(right, left);
      sum[i] = __hfma2(middle, __float2half2_rn(2), __hadd2(left, right));
    }
  }
};

/// The pixel is the low byte of the result.
__device__ std::uint32_t magnitude(float gx, float gy, float factor) {
  float root;
  asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(root) : "f"(fmaf(gx, gx, gy * gy)));
  return __float_as_uint(fminf(__fmaf_rz(root, factor, 0x1p23F), 0x1p23F + 255));
}

template <bool kAligned>
__device__ void store_pixels(std::uint8_t* to, const std::uint32_t (&words)[kWords], int count) {
  if constexpr (kAligned) {
    *reinterpret_cast<uint4*>(to) = {words[0], words[1], words[2], words[3]};
  } else {
    // Whole words where they are aligned, and bytes on either side.
    const int head = -reinterpret_cast<std::uintptr_t>(to) % 4;
    const bool has_words = count >= kPixels;
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      if (!has_words || (i == kWords - 1 && head > 0)) break;
      *reinterpret_cast<std::uint32_t*>(to + head + 4 * i) =
          __funnelshift_r(words[i], words[(i + 1) % kWords], 8 * head);
    }
#pragma unroll
    for (int i = 0; i < kPixels; ++i) {
      const bool beside_words = (i < 3 && i < head) || (i > 12 && head > 0 && i >= 12 + head);
      if (has_words ? beside_words : i < count) to[i] = words[i / 4] >> (i % 4 * 8);
    }
  }
}

template <int kReach, bool kAligned>
__global__ __launch_bounds__(kThreads) void sobel_strips(const __grid_constant__ Strips strips) {
  await_earlier_kernel();
  const backend::SobelCall& call = strips.call;
  const unsigned strip = blockIdx.x * kThreads + threadIdx.x;
  const unsigned band = strip / strips.across;
  const unsigned image = band / strips.down;
  if (image >= call.count) return;
  const int x = (strip - band * strips.across) * kPixels;
  const int top = (band - image * strips.down) * kRows;
  const int width = call.width;
  const int height = call.height;

  Span spans[kRows + 2];
#pragma unroll
  for (int i = 0; i < kRows + 2; ++i) {
    const int y = min(max(top + i - kReach, 0), height - 1);
    spans[i] = load_span<kReach, kAligned>(call.image.from(y, 0, image).data, x, width);
  }
  RowTerms above(spans[0]);
  RowTerms beside(spans[1]);
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
    const RowTerms below(spans[i + 2]);
    std::uint32_t pairs[kPairs];
#pragma unroll
    for (int j = 0; j < kPairs; ++j) {
      const float2 gx = __half22float2(__hfma2(beside.difference[j], __float2half2_rn(2),
                                               __hadd2(above.difference[j], below.difference[j])));
      const float2 gy = __half22float2(__hsub2(below.sum[j], above.sum[j]));
      pairs[j] = __byte_perm(magnitude(gx.x, gy.x, strips.factor),
                             magnitude(gx.y, gy.y, strips.factor), 0x0040);
    }
    std::uint32_t words[kWords];
#pragma unroll
    for (int j = 0; j < kWords; ++j) words[j] = __byte_perm(pairs[2 * j], pairs[2 * j + 1], 0x5410);
    if (top + i < height) {
      store_pixels<kAligned>(call.edges.from(top + i, x, image).data, words, width - x);
    }
    above = beside;
    beside = below;
  }
}

template <class Byte>
bool is_aligned(const Matrices<Byte>& images) {
  return (reinterpret_cast<std::intptr_t>(images.data) | images.row_stride | images.batch_stride) %
             kPixels ==
         0;
}

template <bool kAligned>
void launch_strips(Stream& stream, const backend::SobelCall& call) {
  const std::int64_t across = divide_up(call.width, kPixels);
  const std::int64_t down = divide_up(call.height, kRows);
  // Strips are numbered in 32 bits, which is enough for 2^37 pixels of any wide image.
  const std::int64_t strips = blocks(call.count * across * down).x;
  stream.launch(call.reach == 1 ? sobel_strips<1, kAligned> : sobel_strips<0, kAligned>,
                {blocks(divide_up(strips, kThreads)), kThreads},
                {call, static_cast<int>(across), static_cast<int>(down),
                 static_cast<float>(call.scale * 0x1p24 * (1 + 0x1p-20))});
}

}  // namespace

void Stream::sobel(const backend::SobelCall& call) {
  if (is_aligned(call.image) && is_aligned(call.edges) && call.width % kPixels == 0) {
    launch_strips<true>(*this, call);
  } else {
    launch_strips<false>(*this, call);
  }
}

}  // namespace ferry::cuda
