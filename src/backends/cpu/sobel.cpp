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

/// The three image rows under a row of windows.
using Rows = std::array<const std::uint8_t*, 3>;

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
  return hn::ConvertTo(integers, hn::Mul(hn::Sqrt(squares), hn::Set(floats, scale)));
}

/// Saturates to 16 bits. The demotion undoes the order that interleaving makes.
template <class V>
HWY_INLINE V magnitude(V gx, V gy, float scale) {
  const Words words;
  return hn::ReorderDemote2To(words, root_of_pairs(hn::InterleaveLower(words, gx, gy), scale),
                              root_of_pairs(hn::InterleaveUpper(words, gx, gy), scale));
}
#endif

/// One vector of output pixels, whose windows start at column `x` of `rows`.
HWY_INLINE void edges_at(const Rows& rows, std::int64_t x, float scale, std::uint8_t* out) {
  const Words words;
  const hn::Rebind<std::uint8_t, Words> bytes;
  const auto p = [&](int row, int column) HWY_ATTR {
    return hn::PromoteTo(words, hn::LoadU(bytes, rows[row] + x + column));
  };
  const auto falling = hn::Sub(p(2, 2), p(0, 0));
  const auto rising = hn::Sub(p(0, 2), p(2, 0));
  const auto across = hn::Sub(p(1, 2), p(1, 0));
  const auto down = hn::Sub(p(2, 1), p(0, 1));
  const auto gx = hn::Add(hn::Add(falling, rising), hn::Add(across, across));
  const auto gy = hn::Add(hn::Sub(falling, rising), hn::Add(down, down));
  hn::StoreU(hn::DemoteTo(bytes, magnitude(gx, gy, scale)), bytes, out);
}

/// Up to a vector of pixels from column `x`, with the windows clamped to the image.
void border_edges(const backend::SobelCall& call, const Rows& rows, std::int64_t x,
                  std::uint8_t* out) {
  std::array<std::array<std::uint8_t, kPixels + 2>, 3> padded;
  const std::int64_t first = x - call.reach;
  const std::int64_t skipped = first < 0 ? 1 : 0;
  const std::int64_t inside = std::min(kPixels + 2, call.width - first) - skipped;
  for (int row = 0; row < 3; ++row) {
    padded[row].fill(rows[row][call.width - 1]);
    padded[row][0] = rows[row][0];
    std::copy_n(rows[row] + first + skipped, inside, padded[row].data() + skipped);
  }
  std::array<std::uint8_t, kPixels> pixels;
  edges_at({padded[0].data(), padded[1].data(), padded[2].data()}, 0,
           static_cast<float>(call.scale), pixels.data());
  std::copy_n(pixels.data(), std::min(kPixels, call.width - x), out + x);
}

/// Lines `[first, last)`, counted through all the images.
void sobel_lines(const backend::SobelCall& call, std::int64_t first, std::int64_t last) {
  const auto scale = static_cast<float>(call.scale);
  const std::int64_t reach = call.reach;
  const std::int64_t last_inside = call.width + reach - 2 - kPixels;
  for (std::int64_t line = first; line < last; ++line) {
    const auto image = call.image.from(0, 0, line / call.height);
    const std::int64_t y = line % call.height;
    const auto row = [&](int offset) {
      return &image(std::clamp<std::int64_t>(y + offset - reach, 0, call.height - 1), 0);
    };
    const Rows rows{row(0), row(1), row(2)};
    std::uint8_t* out = call.edges.from(y, 0, line / call.height).data;
    border_edges(call, rows, 0, out);
    std::int64_t x = kPixels;
    for (; x <= last_inside; x += kPixels) edges_at(rows, x - reach, scale, out + x);
    for (; x < call.width; x += kPixels) border_edges(call, rows, x, out);
  }
}

}  // namespace
}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

HWY_EXPORT(sobel_lines);

void sobel(const backend::SobelCall& call) {
  parallel_pieces(call.count * call.height, grain_for(1 << 17, call.width + 64),
                  [&](std::int64_t first, std::int64_t last) {
                    HWY_DYNAMIC_DISPATCH(sobel_lines)(call, first, last);
                  });
}

}  // namespace ferry::cpu
#endif
