// Each window's four 2 x 2 boxes are added up; with u and v their differences along the two
// diagonals, Gx^2 + Gy^2 is 2 (u^2 + v^2).

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <numbers>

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

/// Output rows that are computed together, because their windows share image rows.
template <int kRows>
struct Band {
  /// Where the first pixel's window starts in each row.
  std::array<const std::uint8_t*, kRows + 2> image;
  std::array<std::uint8_t*, kRows> edges;
};

using Bytes = hn::ScalableTag<std::uint8_t>;
constexpr std::int64_t kPixels = hn::MaxLanes(Bytes{});

#if HWY_TARGET == HWY_SCALAR
template <int kRows>
HWY_INLINE void edges_at(const Band<kRows>& band, std::int64_t x, float factor) {
  const auto box = [&](int row, std::int64_t at) {
    const auto& image = band.image;
    return image[row][at] + image[row][at + 1] + image[row + 1][at] + image[row + 1][at + 1];
  };
  for (int row = 0; row < kRows; ++row) {
    const int u = box(row + 1, x + 1) - box(row, x);
    const int v = box(row, x + 1) - box(row + 1, x);
    const float root = std::sqrt(static_cast<float>(u * u + v * v));
    band.edges[row][x] = static_cast<std::uint8_t>(std::min(255.0F, root * factor));
  }
}
#else
using Words = hn::ScalableTag<std::int16_t>;
using Pairs = hn::ScalableTag<std::uint16_t>;
using Integers = hn::ScalableTag<std::int32_t>;
using Floats = hn::ScalableTag<float>;

/// Added to a pixel, this makes a demotion to 16 bits saturate it at 255.
constexpr std::int32_t kLift = INT16_MAX - 255;

HWY_INLINE auto lifted_root(hn::Vec<Words> pairs, float factor) {
  const Integers integers;
  const Floats floats;
  auto odd = hn::Zero(integers);
  const auto even = hn::ReorderWidenMulAccumulate(integers, pairs, pairs, hn::Zero(integers), odd);
  const auto squares = hn::ConvertTo(floats, hn::RearrangeToOddPlusEven(even, odd));
  // Adding just under 2^23 leaves the floor in the low bits, for less than a conversion costs. A
  // floor of zero may come out as -1.
  const auto shifted =
      hn::MulAdd(hn::Sqrt(squares), hn::Set(floats, factor), hn::Set(floats, 0x1p23F - 0.5F));
  return hn::Add(hn::BitCast(integers, shifted),
                 hn::Set(integers, kLift - std::bit_cast<std::int32_t>(0x1p23F)));
}

/// The demotion undoes the order that interleaving makes.
HWY_INLINE auto magnitude(hn::Vec<Words> u, hn::Vec<Words> v, float factor) {
  const Words words;
  const auto lifted =
      hn::ReorderDemote2To(words, lifted_root(hn::InterleaveLower(words, u, v), factor),
                           lifted_root(hn::InterleaveUpper(words, u, v), factor));
  return hn::SaturatedSub(hn::BitCast(Pairs(), lifted), hn::Set(Pairs(), kLift));
}

/// A word stands for two pixels. These are sums over the three pairs of columns under their
/// windows.
struct Sums {
  hn::Vec<Words> left;
  hn::Vec<Words> middle;
  hn::Vec<Words> right;
};

HWY_INLINE Sums sums_in_row(const std::uint8_t* pixels) {
  const Pairs pairs;
  const auto near = hn::BitCast(pairs, hn::LoadU(Bytes(), pixels));
  const auto far = hn::BitCast(pairs, hn::LoadU(Bytes(), pixels + 2));
  const auto first = [&](auto pair) {
    return hn::BitCast(Words(), hn::And(pair, hn::Set(pairs, 0xff)));
  };
  const auto second = [](auto pair) { return hn::BitCast(Words(), hn::ShiftRight<8>(pair)); };
  return {hn::Add(first(near), second(near)), hn::Add(second(near), first(far)),
          hn::Add(first(far), second(far))};
}

HWY_INLINE Sums boxes_of(const Sums& upper, const Sums& lower) {
  return {hn::Add(upper.left, lower.left), hn::Add(upper.middle, lower.middle),
          hn::Add(upper.right, lower.right)};
}

/// One vector of each output row, from column `x`.
template <int kRows>
HWY_INLINE void edges_at(const Band<kRows>& band, std::int64_t x, float factor) {
  Sums beside = sums_in_row(band.image[1] + x);
  Sums upper = boxes_of(sums_in_row(band.image[0] + x), beside);
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
    const Sums below = sums_in_row(band.image[row + 2] + x);
    const Sums lower = boxes_of(beside, below);
    const auto even =
        magnitude(hn::Sub(lower.middle, upper.left), hn::Sub(upper.middle, lower.left), factor);
    const auto odd =
        magnitude(hn::Sub(lower.right, upper.middle), hn::Sub(upper.right, lower.middle), factor);
    hn::StoreU(hn::BitCast(Bytes(), hn::Or(even, hn::ShiftLeft<8>(odd))), Bytes(),
               band.edges[row] + x);
    beside = below;
    upper = lower;
  }
}
#endif

/// Images narrower than this go through a padded copy as a whole, and others only at their sides.
constexpr std::int64_t kLeastDirectWidth = 3 * kPixels + 3;

/// Some rows of one image.
class Strip {
 public:
  static constexpr std::int64_t kMostRows = 32;

  Strip(const backend::SobelCall& call, std::int64_t line, std::int64_t lines)
      : call_(call),
        image_(call.image.from(0, 0, line / call.height)),
        top_(line % call.height),
        edges_(call.edges.from(top_, 0, line / call.height)),
        rows_(std::min({kMostRows, lines, call.height - top_})),
        // The nudge lifts a root that comes out just under a whole number.
        factor_(static_cast<float>(call.scale * std::numbers::sqrt2 * (1 + 0x1p-20))) {}

  [[nodiscard]] std::int64_t rows() const { return rows_; }

  void filter() const {
    if (call_.width < kLeastDirectWidth) return filter_padded(0, call_.width);
    constexpr int kBandRows = 2;
    std::int64_t row = 0;
    for (; row + kBandRows <= rows_; row += kBandRows) filter_inside<kBandRows>(row);
    for (; row < rows_; ++row) filter_inside<1>(row);
    if (call_.reach == 1) filter_padded(0, 1);
    filter_padded(call_.width - 2 + call_.reach, 2 - call_.reach);
  }

 private:
  /// The image row where the windows of this output row start.
  [[nodiscard]] const std::uint8_t* window_row(std::int64_t row) const {
    return image_.from(std::clamp<std::int64_t>(top_ + row - call_.reach, 0, call_.height - 1), 0)
        .data;
  }

  /// The columns whose windows lie inside the image.
  template <int kRows>
  void filter_inside(std::int64_t first_row) const {
    // Copies that no pixel's store can alias, so that they stay in registers.
    Band<kRows> band;
    for (int i = 0; i < kRows + 2; ++i) band.image[i] = window_row(first_row + i);
    for (int i = 0; i < kRows; ++i) band.edges[i] = edges_.from(first_row + i, call_.reach).data;
    const float factor = factor_;
    const std::int64_t next_image = kRows * image_.row_stride;
    const std::int64_t next_edges = kRows * edges_.row_stride;
    const std::int64_t last = call_.width - 2 - kPixels;
    // The first and last vectors overlap their neighbours, so that the others' stores are aligned.
    const std::int64_t lead = reinterpret_cast<std::uintptr_t>(band.edges[0]) % kPixels;
    for (std::int64_t step = -lead; step < last + kPixels; step += kPixels) {
      const std::int64_t x = std::clamp<std::int64_t>(step, 0, last);
      for (int i = 0; i < kRows; ++i) {
        __builtin_prefetch(band.image[2 + i] + x + next_image, 0, 2);
        __builtin_prefetch(band.edges[i] + x + next_edges, 1, 2);
      }
      edges_at(band, x, factor);
    }
  }

  /// Copies these columns' rows end to end, with the border repeated, and filters them as one row.
  void filter_padded(std::int64_t x, std::int64_t count) const {
    constexpr std::int64_t kBytes = (kMostRows + 2) * (kLeastDirectWidth + 2) + kPixels;
    std::array<std::uint8_t, kBytes> padded;
    std::array<std::uint8_t, kBytes> filtered;
    const std::int64_t stride = count + 2;
    const std::int64_t first = std::max<std::int64_t>(0, x - call_.reach);
    const std::int64_t before = first - (x - call_.reach);
    const std::int64_t inside = std::min(stride - before, call_.width - first);
    std::uint8_t* to = padded.data();
    for (std::int64_t row = 0; row < rows_ + 2; ++row, to += stride) {
      const std::uint8_t* from = window_row(row) + first;
      to[0] = from[0];
      to[stride - 2] = to[stride - 1] = from[inside - 1];
      std::memcpy(to + before, from, inside);
    }
    std::memset(to, 0, kPixels + 2);
    const Band<1> band{{padded.data(), &padded[stride], &padded[2 * stride]}, {filtered.data()}};
    for (std::int64_t at = 0; at < rows_ * stride; at += kPixels) edges_at(band, at, factor_);
    for (std::int64_t row = 0; row < rows_; ++row) {
      std::memcpy(edges_.from(row, x).data, &filtered[row * stride], count);
    }
  }

  backend::SobelCall call_;
  backend::Matrices<const std::uint8_t> image_;
  std::int64_t top_;
  backend::Matrices<std::uint8_t> edges_;
  std::int64_t rows_;
  float factor_;
};

/// Lines `[first, last)`, counted through all the images.
void sobel_lines(const backend::SobelCall& call, std::int64_t first, std::int64_t last) {
  for (std::int64_t line = first; line < last;) {
    const Strip strip(call, line, last - line);
    strip.filter();
    line += strip.rows();
  }
}

}  // namespace
}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

HWY_EXPORT(sobel_lines);

void sobel(const backend::SobelCall& call) {
  const std::int64_t lines = call.count * call.height;
  const std::int64_t line_cost = call.width + 64;
  // A small image is cut finer, so that it too has work for each thread.
  constexpr std::int64_t kLeastPiece = 1 << 15;
  const std::int64_t cost = lines * line_cost;
  const std::int64_t piece =
      cost <= 2 * kLeastPiece ? cost : std::clamp(cost / threads(), kLeastPiece, 4 * kLeastPiece);
  parallel_pieces(lines, round_up(grain_for(piece, line_cost), 32),
                  [&](std::int64_t first, std::int64_t last) {
                    HWY_DYNAMIC_DISPATCH(sobel_lines)(call, first, last);
                  });
}

}  // namespace ferry::cpu
#endif
