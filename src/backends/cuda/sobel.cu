// A thread walks down a narrow strip, in registers. It adds up the four 2 x 2 boxes of each window;
// with u and v their differences along the two diagonals, Gx^2 + Gy^2 is 2 (u^2 + v^2).

#include <bit>

#include "backends/cuda/kernel.cuh"

namespace ferry::cuda {
namespace {

constexpr int kThreads = 128;
/// Rows that a thread has loaded before it computes one. With 6, large images take 15% longer.
constexpr int kRowsAhead = 4;

/// Integers added to these bits, those of 2^-17, count in steps of 2^-40.
constexpr std::uint32_t kBoxOrigin = (127 - 17) << 23;
/// Takes a count of those steps to a subnormal float, whose bits are the count's integer part.
constexpr double kStepsToBits = 0x1p-109;

struct Strips {
  backend::SobelCall call;
  int across;
  int down;
  /// Takes the root of u^2 + v^2 to the pixel.
  float factor;
};

/// Pixels that follow one another, the first in the lowest byte.
template <int kWords>
struct Pixels {
  std::uint32_t words[kWords];
};

/// The bytes that `selector` picks from two words. Unlike `__byte_perm`, it masks nothing first.
__device__ std::uint32_t pick_bytes(std::uint32_t low, std::uint32_t high, std::uint32_t selector) {
  std::uint32_t picked;
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(picked) : "r"(low), "r"(high), "r"(selector));
  return picked;
}

// A kind of strip loads the pixels under its windows in a row, given the address of its own first
// column there, and stores a row of results. None uses `__ldg`, because the assembler moves such
// loads ahead of `await_earlier_kernel`.

/// For images whose rows start and end on a multiple of the strip's width.
template <int kWordCount>
class AlignedStrip {
 public:
  static constexpr int kWords = kWordCount;

  __device__ AlignedStrip(int x, int width, int reach)
      : has_left_(x > 0),
        has_right_(x + 4 * kWords < width),
        middle_(reach == 1 ? 0x6543 : 0x7654),
        first_(reach == 1 && !has_left_ ? 0x6544 : middle_),
        last_(has_right_ ? middle_ : 0x3333) {}

  __device__ Pixels<kWords + 1> load(const std::uint8_t* from) const {
    const auto* words = reinterpret_cast<const std::uint32_t*>(from);
    const auto own = std::bit_cast<Pixels<kWords>>(*reinterpret_cast<const Vector*>(from));
    const std::uint32_t left = has_left_ ? words[-1] : 0;
    const std::uint32_t right = has_right_ ? words[kWords] : 0;
    Pixels<kWords + 1> pixels;
    pixels.words[0] = pick_bytes(left, own.words[0], first_);
#pragma unroll
    for (int i = 1; i < kWords; ++i) {
      pixels.words[i] = pick_bytes(own.words[i - 1], own.words[i], middle_);
    }
    pixels.words[kWords] = pick_bytes(own.words[kWords - 1], right, last_);
    return pixels;
  }

  __device__ void store(std::uint8_t* to, const Pixels<kWords>& edges, bool is_wanted) const {
    if (is_wanted) *reinterpret_cast<Vector*>(to) = std::bit_cast<Vector>(edges);
  }

 private:
  using Vector = std::conditional_t<kWords == 4, uint4, std::uint32_t>;

  bool has_left_;
  bool has_right_;
  /// These pick a word's bytes from two in memory, repeating the pixels at the image's sides.
  std::uint32_t middle_;
  std::uint32_t first_;
  std::uint32_t last_;
};

/// For any image. Memory is still read and written in aligned words, which are shifted into place.
/// `kInside` promises that none of those words reaches past either side of the image.
template <int kWordCount, bool kInside>
class ShiftedStrip {
 public:
  static constexpr int kWords = kWordCount;

  __device__ ShiftedStrip(int x, int width, int reach) : x_(x), rest_(width - x), reach_(reach) {
    const int first = x == 0 ? reach : 0;
    const int last = rest_ - 1 + reach;
#pragma unroll
    for (int i = 0; i <= kWords; ++i) {
      border_[i] = 0;
#pragma unroll
      for (int byte = 0; byte < 4; ++byte) {
        border_[i] |= (min(max(4 * i + byte, first), last) - 4 * (i - 1) & 7) << 4 * byte;
      }
    }
  }

  __device__ Pixels<kWords + 1> load(const std::uint8_t* from) const {
    const auto start = reinterpret_cast<std::uintptr_t>(from - reach_);
    const int lead = start % 4 + reach_;
    const auto* aligned = reinterpret_cast<const std::uint32_t*>(from - lead);
    std::uint32_t words[kWords + 2];
#pragma unroll
    for (int i = 0; i < kWords + 2; ++i) {
      const bool is_in_row = 4 * i - lead < rest_ && (i > 0 || lead - 4 < x_);
      words[i] = kInside || is_in_row ? aligned[i] : 0;
    }
    Pixels<kWords + 1> pixels;
    std::uint32_t before = 0;
#pragma unroll
    for (int i = 0; i <= kWords; ++i) {
      const std::uint32_t word = __funnelshift_r(words[i], words[i + 1], 8 * start);
      pixels.words[i] = kInside ? word : pick_bytes(before, word, border_[i]);
      before = word;
    }
    return pixels;
  }

  /// Called by whole warps, since the first word may start in the strip to the left.
  __device__ void store(std::uint8_t* to, const Pixels<kWords>& edges, bool is_wanted) const {
    const auto start = reinterpret_cast<std::uintptr_t>(to);
    const int lead = start % 4;
    std::uint32_t before = __shfl_up_sync(kAllLanes, edges.words[kWords - 1], 1);
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      const std::uint32_t word = __funnelshift_l(before, edges.words[i], 8 * start);
      before = edges.words[i];
      const int first = 4 * i - lead;
      if (kInside || (first >= -x_ && first + 4 <= rest_)) {
        if (is_wanted) *reinterpret_cast<std::uint32_t*>(to + first) = word;
      } else if (is_wanted && first < rest_) {
#pragma unroll
        for (int at = first; at < first + 4; ++at) {
          if (at >= -x_ && at < rest_) to[at] = word >> 8 * (at - first);
        }
      }
    }
  }

 private:
  int x_;
  /// The pixels from the strip's first column to the end of the row.
  int rest_;
  int reach_;
  /// Picks each word's bytes from it and the one before, repeating the pixels at the image's sides.
  std::uint32_t border_[kWords + 1];
};

/// The sums of the 2 x 2 boxes that two rows form, counted from `kBoxOrigin`.
template <int kWords>
struct Boxes {
  float sums[4 * kWords + 1];

  __device__ Boxes(const Pixels<kWords + 1>& upper, const Pixels<kWords + 1>& lower) {
    const auto even_box = [&](int i) {
      return __byte_perm(upper.words[i / 4], lower.words[i / 4], i % 4 == 0 ? 0x5140 : 0x7362);
    };
#pragma unroll
    for (int i = 0; i <= 4 * kWords; ++i) {
      const std::uint32_t box =
          i % 2 == 0 ? even_box(i) : __byte_perm(even_box(i - 1), even_box(i + 1), 0x5432);
      sums[i] = __uint_as_float(__dp4a(box, 0x01010101U, kBoxOrigin));
    }
  }
};

template <int kWords>
__device__ Pixels<kWords> magnitudes(const Boxes<kWords>& upper, const Boxes<kWords>& lower,
                                     float factor) {
  const auto magnitude = [&](int i) {
    const float u = lower.sums[i + 1] - upper.sums[i];
    const float v = upper.sums[i + 1] - lower.sums[i];
    float root;
    asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(root) : "f"(fmaf(u, u, v * v)));
    return __float_as_int(__fmul_rz(root, factor));
  };
  Pixels<kWords> edges{};
#pragma unroll
  for (int i = 4 * kWords - 2; i >= 0; i -= 2) {
    // Saturates two pixels, and shifts them into the word from below.
    asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, %0;"
        : "+r"(edges.words[i / 4])
        : "r"(magnitude(i + 1)), "r"(magnitude(i)));
  }
  return edges;
}

/// Where a strip lies. Strips are numbered across each band of rows, then down, then by image.
struct Place {
  int x;
  int top;
  unsigned image;

  __device__ Place(const Strips& strips, unsigned number, int columns, int rows) {
    const unsigned band = number / strips.across;
    image = band / strips.down;
    x = (number - band * strips.across) * columns;
    top = (band - image * strips.down) * rows;
  }
};

template <int kRows, class Strip>
__device__ void walk_down(const Strips& strips, const Strip& strip, const Place& place,
                          bool is_wanted) {
  constexpr int kWords = Strip::kWords;
  const backend::SobelCall& call = strips.call;
  const int height = call.height;
  const int first = place.top - call.reach;
  const std::uint8_t* from = call.image.from(max(first, 0), place.x, place.image).data;
  std::uint8_t* to = call.edges.from(place.top, place.x, place.image).data;
  let_next_kernel_start();
  await_earlier_kernel();

  Pixels<kWords + 1> rows[kRows + 2];
  const auto load = [&](int i) {
    rows[i] = strip.load(from);
    if (first + i >= 0 && first + i < height - 1) from += call.image.row_stride;
  };
#pragma unroll
  for (int i = 0; i < min(kRowsAhead, kRows + 2); ++i) load(i);
  Boxes<kWords> upper(rows[0], rows[1]);
#pragma unroll
  for (int i = 0; i < kRows; ++i, to += call.edges.row_stride) {
    if (i + kRowsAhead < kRows + 2) load(i + kRowsAhead);
    const Boxes<kWords> lower(rows[i + 1], rows[i + 2]);
    strip.store(to, magnitudes(upper, lower, strips.factor), is_wanted && i < height - place.top);
    upper = lower;
  }
}

template <int kWords, int kRows>
__global__ __launch_bounds__(kThreads) void sobel_aligned(const __grid_constant__ Strips strips) {
  const backend::SobelCall& call = strips.call;
  const Place place(strips, blockIdx.x * kThreads + threadIdx.x, 4 * kWords, kRows);
  if (place.image >= call.count) return;
  walk_down<kRows>(strips, AlignedStrip<kWords>(place.x, call.width, call.reach), place, true);
}

/// A warp's first lane stores nothing. It repeats the strip before the second lane's.
template <int kWords, int kRows>
__global__ __launch_bounds__(kThreads) void sobel_shifted(const __grid_constant__ Strips strips) {
  const backend::SobelCall& call = strips.call;
  const unsigned thread = blockIdx.x * kThreads + threadIdx.x;
  Place place(strips, max(thread - thread / kWarp, 1U) - 1, 4 * kWords, kRows);
  const bool is_wanted = place.image < call.count && thread % kWarp > 0;
  if (place.image >= call.count) place.image = 0;
  const int width = call.width;
  if (__all_sync(kAllLanes, place.x > 0 && place.x + 4 * (kWords + 2) <= width)) {
    walk_down<kRows>(strips, ShiftedStrip<kWords, true>(place.x, width, call.reach), place,
                     is_wanted);
  } else {
    walk_down<kRows>(strips, ShiftedStrip<kWords, false>(place.x, width, call.reach), place,
                     is_wanted);
  }
}

template <class Byte>
bool rows_start_on(int bytes, const Matrices<Byte>& images) {
  const auto address = reinterpret_cast<std::intptr_t>(images.data);
  return (address | images.row_stride | images.batch_stride) % bytes == 0;
}

template <int kRows>
void launch_strips(Stream& stream, const backend::SobelCall& call) {
  const auto launch = [&](void (*kernel)(Strips), std::int64_t across, int strips_per_warp) {
    const std::int64_t down = divide_up(call.height, kRows);
    // Strips are numbered in 32 bits, which is enough for 2^36 pixels of any wide image.
    const std::int64_t count = blocks(call.count * across * down).x;
    // The nudge lifts a root that the hardware puts just under a whole number.
    const double factor = call.scale * std::sqrt(2.0) * kStepsToBits * (1 + 0x1p-20);
    stream.launch(
        kernel, {blocks(divide_up(count, kThreads / kWarp * strips_per_warp)), kThreads},
        {call, static_cast<int>(across), static_cast<int>(down), static_cast<float>(factor)});
  };
  const auto is_aligned = [&](int bytes) {
    return rows_start_on(bytes, call.image) && rows_start_on(bytes, call.edges) &&
           call.width % bytes == 0;
  };
  if (is_aligned(16)) return launch(sobel_aligned<4, kRows>, call.width / 16, kWarp);
  // Shifted stores end up to three pixels before their strip does.
  const std::int64_t covered = call.width + (rows_start_on(4, call.edges) ? 0 : 3);
  if (call.width >= 200) return launch(sobel_shifted<2, kRows>, divide_up(covered, 8), kWarp - 1);
  // In a narrow image every warp meets a side, where wider strips waste more.
  if (is_aligned(4)) return launch(sobel_aligned<1, kRows>, call.width / 4, kWarp);
  launch(sobel_shifted<1, kRows>, divide_up(covered, 4), kWarp - 1);
}

}  // namespace

void Stream::sobel(const backend::SobelCall& call) {
  // Taller strips load fewer rows twice, but a small job has too few of them to fill the GPU.
  constexpr std::int64_t kManyPixels = 10'000'000;
  // A tiny one takes as long as one thread does.
  constexpr std::int64_t kFewPixels = 250'000;
  const std::int64_t pixels = call.count * call.height * call.width;
  if (pixels < kFewPixels) return launch_strips<1>(*this, call);
  if (pixels < kManyPixels) return launch_strips<4>(*this, call);
  launch_strips<8>(*this, call);
}

}  // namespace ferry::cuda
