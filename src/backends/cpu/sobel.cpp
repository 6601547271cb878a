#include <array>
#include <cmath>

#include "backends/cpu/cpu.hpp"
#include "runtime/parallel.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/sobel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int kBandRows = 4;

/// Output rows that are computed together, because their windows share image rows.
struct Band {
  std::array<const std::uint8_t*, kBandRows + 2> image;
  std::array<std::uint8_t*, kBandRows> edges;
  std::int64_t rows;
};

using Words = hn::ScalableTag<std::int16_t>;
constexpr std::int64_t kPixels = hn::MaxLanes(Words{});

#if HWY_TARGET == HWY_SCALAR
template <class V>
HWY_INLINE V magnitude(V gx, V gy, float scale) {
  const auto squares = static_cast<float>(gx.raw * gx.raw + gy.raw * gy.raw);
  return hn::Set(Words{}, static_cast<std::int16_t>(std::min(255.0F, std::sqrt(squares) * scale)));
}
#else
template <class V>
HWY_INLINE auto root_of_pairs(V pairs, float scale) {
  const hn::Repartition<std::int32_t, Words> integers;
  const hn::Repartition<float, Words> floats;
  auto odd = hn::Zero(integers);
  const auto even = hn::ReorderWidenMulAccumulate(integers, pairs, pairs, hn::Zero(integers), odd);
  const auto squares = hn::ConvertTo(floats, hn::RearrangeToOddPlusEven(even, odd));
  // Adding just under 2^23 leaves the floor in the low bits, for less than a conversion costs. The
  // nudge keeps a whole root from being a tie.
  const auto shifted = hn::MulAdd(hn::Sqrt(squares), hn::Set(floats, scale * (1 + 0x1p-20F)),
                                  hn::Set(floats, 0x1p23F - 0.5F));
  return hn::Sub(hn::BitCast(integers, shifted), hn::BitCast(integers, hn::Set(floats, 0x1p23F)));
}

/// Saturates to 16 bits. The demotion undoes the order that interleaving makes.
template <class V>
HWY_INLINE V magnitude(V gx, V gy, float scale) {
  const Words words;
  return hn::ReorderDemote2To(words, root_of_pairs(hn::InterleaveLower(words, gx, gy), scale),
                              root_of_pairs(hn::InterleaveUpper(words, gx, gy), scale));
}
#endif

/// One vector of each output row from column `x`, whose windows start `reach` to the left.
HWY_INLINE void edges_at(const Band& band, std::int64_t x, std::int64_t reach, float scale) {
  const Words words;
  const hn::Rebind<std::uint8_t, Words> bytes;
  hn::Vec<Words> differences[kBandRows + 2];
  hn::Vec<Words> sums[kBandRows + 2];
#pragma GCC unroll 8
  for (int row = 0; row < kBandRows + 2; ++row) {
    const std::uint8_t* pixels = band.image[row] + x - reach;
    const auto left = hn::PromoteTo(words, hn::LoadU(bytes, pixels));
    const auto middle = hn::PromoteTo(words, hn::LoadU(bytes, pixels + 1));
    const auto right = hn::PromoteTo(words, hn::LoadU(bytes, pixels + 2));
    differences[row] = hn::Sub(right, left);
    sums[row] = hn::Add(hn::Add(left, middle), hn::Add(middle, right));
    if (row < 2 || row - 2 >= band.rows) continue;
    const auto gx = hn::Add(hn::Add(differences[row - 2], differences[row - 1]),
                            hn::Add(differences[row - 1], differences[row]));
    const auto gy = hn::Sub(sums[row], sums[row - 2]);
    hn::StoreU(hn::DemoteTo(bytes, magnitude(gx, gy, scale)), bytes, band.edges[row - 2] + x);
  }
}

/// Up to a vector of each row from column `x`, with the windows clamped to the image.
void border_edges(const backend::SobelCall& call, const Band& band, std::int64_t x) {
  std::array<std::array<std::uint8_t, kPixels + 2>, kBandRows + 2> padded;
  std::array<std::array<std::uint8_t, kPixels>, kBandRows> pixels;
  const std::int64_t first = x - call.reach;
  const std::int64_t skipped = first < 0 ? 1 : 0;
  const std::int64_t inside = std::min(kPixels + 2, call.width - first) - skipped;
  Band copied{{}, {}, band.rows};
  for (int row = 0; row < kBandRows + 2; ++row) {
    padded[row].fill(band.image[row][call.width - 1]);
    padded[row][0] = band.image[row][0];
    std::copy_n(band.image[row] + first + skipped, inside, padded[row].data() + skipped);
    copied.image[row] = padded[row].data();
    if (row < kBandRows) copied.edges[row] = pixels[row].data();
  }
  edges_at(copied, 0, 0, static_cast<float>(call.scale));
  for (int row = 0; row < band.rows; ++row) {
    std::copy_n(pixels[row].data(), std::min(kPixels, call.width - x), band.edges[row] + x);
  }
}

/// Lines `[first, last)`, counted through all the images.
void sobel_lines(const backend::SobelCall& call, std::int64_t first, std::int64_t last) {
  const auto scale = static_cast<float>(call.scale);
  const std::int64_t reach = call.reach;
  const std::int64_t last_inside = call.width + reach - 2 - kPixels;
  for (std::int64_t line = first; line < last;) {
    const std::int64_t top = line % call.height;
    const auto row_of = [&](const auto& images, std::int64_t y) {
      return images
          .from(std::clamp<std::int64_t>(top + y, 0, call.height - 1), 0, line / call.height)
          .data;
    };
    Band band{{}, {}, std::min({std::int64_t{kBandRows}, last - line, call.height - top})};
    for (int row = 0; row < kBandRows + 2; ++row) band.image[row] = row_of(call.image, row - reach);
    for (int row = 0; row < kBandRows; ++row) band.edges[row] = row_of(call.edges, row);
    const std::int64_t next_band = kBandRows * call.image.row_stride;
    const std::int64_t next_edges = kBandRows * call.edges.row_stride;

    border_edges(call, band, 0);
    std::int64_t x = kPixels;
    // A copy that no pixel's store can alias, so that its pointers stay in registers.
    for (const Band local = band; x <= last_inside; x += kPixels) {
      const std::int64_t turn = x / kPixels % 2 * 2;
      for (int row = 0; row < 2; ++row) {
        __builtin_prefetch(band.image[2 + turn + row] + x + next_band, 0, 2);
        __builtin_prefetch(band.edges[turn + row] + x + next_edges, 1, 2);
      }
      edges_at(local, x, reach, scale);
    }
    for (; x < call.width; x += kPixels) border_edges(call, band, x);
    line += band.rows;
  }
}

}  // namespace
}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

HWY_EXPORT(sobel_lines);

void sobel(const backend::SobelCall& call) {
  parallel_pieces(call.count * call.height, round_up(grain_for(1 << 17, call.width + 64), 32),
                  [&](std::int64_t first, std::int64_t last) {
                    HWY_DYNAMIC_DISPATCH(sobel_lines)(call, first, last);
                  });
}

}  // namespace ferry::cpu
#endif
