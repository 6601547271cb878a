#include "backends/cpu/gemm/block.hpp"

#include <array>
#include <tuple>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/gemm/block.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/gemm/first_lanes-inl.hpp"

#ifndef FERRY_BLOCK_KERNELS
#define FERRY_BLOCK_KERNELS
namespace ferry::cpu {
using BlockKernels =
    std::tuple<BlockKernel<float>, BlockKernel<double>, BlockKernel<std::uint32_t>,
               BlockKernel<std::uint32_t, std::int16_t>, BlockKernel<std::uint32_t, std::int8_t>>;
}
#endif

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

// The accumulators take three quarters of the registers: 24 of 32, or 12 of 16.
constexpr int kTileVectors = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;
constexpr int kMostRows = 8;

/// Narrow tiles are taller, to have enough sums under way.
constexpr int tile_rows(std::int64_t vectors) { return vectors == kTileVectors ? 6 : kMostRows; }

template <class T>
constexpr std::int64_t kLanes = hn::MaxLanes(Tag<T>{});

template <class T, class Stored>
HWY_INLINE hn::Vec<Tag<T>> load_widened(const Stored* from) {
  const auto stored = hn::LoadU(hn::Rebind<Stored, Tag<T>>{}, from);
  if constexpr (std::same_as<T, Stored>) {
    return stored;
  } else {
    return hn::BitCast(Tag<T>{}, hn::PromoteTo(hn::RebindToSigned<Tag<T>>{}, stored));
  }
}

template <class V>
HWY_INLINE V multiply_add(V a, V b, V sum) {
  if constexpr (std::floating_point<hn::TFromV<V>>) {
    return hn::MulAdd(a, b, sum);
  } else {
    return hn::Add(hn::Mul(a, b), sum);
  }
}

/// Zeroes what is negative. NaNs pass.
template <class T>
HWY_INLINE hn::Vec<Tag<T>> relu(hn::Vec<Tag<T>> value) {
  const Tag<std::conditional_t<std::integral<T>, std::int32_t, T>> tag;
  const auto number = hn::BitCast(tag, value);
  return hn::BitCast(Tag<T>{}, hn::IfThenZeroElse(hn::Lt(number, hn::Zero(tag)), number));
}

/// The sums of one tile, in registers. `last` holds for the last vector of each row.
template <int kRows, int kVectors, class T>
struct Tile {
  using V = hn::Vec<Tag<T>>;
  static constexpr int kCount = kRows * kVectors;
  /// With few sums, each step would wait for the one before. So several sets of them take turns.
  static constexpr int kWays = std::integral<T> || kCount > 6 ? 1 : kCount > 2 ? 2 : 4;

  /// Meanwhile `kMostRows` rows of `upcoming` are fetched in turn.
  template <class Stored>
  HWY_INLINE void sum(Matrices<const T> a, Matrices<const Stored> b, std::int64_t depth,
                      Matrices<const T> upcoming) {
    if constexpr (std::same_as<T, Stored>) {
      if (kHasMasks || !last.is_whole()) return sum_terms<true>(a, b, depth, upcoming);
    }
    sum_terms<false>(a, b, depth, upcoming);
  }

  template <bool kIsRagged, class Stored>
  HWY_INLINE void sum_terms(Matrices<const T> a, Matrices<const Stored> b, std::int64_t depth,
                            Matrices<const T> upcoming) {
#pragma GCC unroll 32
    for (V& sum : sums) sum = hn::Zero(Tag<T>{});
    std::int64_t k = 0;
    if constexpr (kWays > 1) {
      if (depth >= 8 * kWays) {
        for (; k + kWays <= depth; k += kWays) {
#pragma GCC unroll 4
          for (int way = 0; way < kWays; ++way) {
            // The processor does not foresee loads under a mask.
            if (kVectors == 1) __builtin_prefetch(&b(64, 0));
            add_term<kIsRagged>(a, b, sums + way * kCount);
          }
        }
#pragma GCC unroll 16
        for (int i = kCount; i < kWays * kCount; ++i)
          sums[i % kCount] = hn::Add(sums[i % kCount], sums[i]);
      }
    }
#pragma GCC unroll 2
    for (; k < depth; ++k) {
      __builtin_prefetch(&upcoming(k & (kMostRows - 1), 0), 0, 2);
      upcoming.data += a.col_stride;
      add_term<kIsRagged>(a, b, sums);
    }
  }

  /// Moves `a` and `b` on to the next.
  template <bool kIsRagged, class Stored>
  HWY_INLINE void add_term(Matrices<const T>& a, Matrices<const Stored>& b, V* to) const {
    V columns[kVectors];
#pragma GCC unroll 16
    for (int v = 0; v < kVectors; ++v) {
      if constexpr (kIsRagged) {
        columns[v] = load(b.data, v);
      } else {
        columns[v] = load_widened<T>(b.data + v * kLanes<T>);
      }
      if constexpr (kRows == 2 || kRows == 3) columns[v] = in_register(columns[v]);
    }
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) {
      const V factor = hn::Set(Tag<T>{}, a(row, 0));
#pragma GCC unroll 16
      for (int v = 0; v < kVectors; ++v) {
        to[row * kVectors + v] = multiply_add(factor, columns[v], to[row * kVectors + v]);
      }
    }
    a.data += a.col_stride;
    b.data += b.row_stride;
  }

  template <class Stored>
  HWY_INLINE void finish(const Block<T, Stored>& block, std::int64_t top, std::int64_t left) {
    if (block.alpha != 1) {
      const V alpha = hn::Set(Tag<T>{}, block.alpha);
#pragma GCC unroll 32
      for (int i = 0; i < kCount; ++i) sums[i] = hn::Mul(alpha, sums[i]);
    }
    if (block.beta != 0) {
      const V beta = hn::Set(Tag<T>{}, block.beta);
      const T* addend = &block.addend(top, 0) + left;
#pragma GCC unroll 32
      for (int i = 0; i < kCount; ++i) {
        sums[i] = multiply_add(beta, load(addend, i % kVectors), sums[i]);
        if ((i + 1) % kVectors == 0) addend += block.addend.row_stride;
      }
    }
    if (block.relu) {
#pragma GCC unroll 32
      for (int i = 0; i < kCount; ++i) sums[i] = relu<T>(sums[i]);
    }
    T* c = &block.c(top, 0) + left;
    const std::int64_t stride = block.c.row_stride;
#pragma GCC unroll 32
    for (int i = 0; i < kCount; ++i) {
      if ((i + 1) % kVectors == 0) {
        last.store(sums[i], c + i % kVectors * kLanes<T>);
        c += stride;
      } else {
        hn::StoreU(sums[i], Tag<T>{}, c + i % kVectors * kLanes<T>);
      }
    }
  }

  HWY_INLINE V load(const T* row, int vector) const {
    const T* from = row + vector * kLanes<T>;
    return vector == kVectors - 1 ? last.load(from) : hn::LoadU(Tag<T>{}, from);
  }

  FirstLanes<T> last;
  V sums[kWays * kCount];
};

/// Part of a block: some rows of panels that are `width` apart, and have `cols` columns each.
struct Region {
  std::int64_t top;
  std::int64_t bottom;
  std::int64_t first_panel;
  std::int64_t last_panel;
  std::int64_t width;
  std::int64_t cols;
};

/// For a region of whole tiles. The loops are here since a shallow tile costs less than a call.
template <int kRows, int kVectors, class T, class Stored>
HWY_NOINLINE void multiply_tiles(const Block<T, Stored>& block, const Region& region) {
  // A shallow tile would be done before its part of `c` arrived.
  const bool fetches_c = block.depth >= 32;
  const FirstLanes<T> last(region.cols - (kVectors - 1) * kLanes<T>);
  // Where a cache line holds many rows, the next tile is too near.
  constexpr std::int64_t kFar = 128;
  const std::int64_t ahead = block.a.row_stride == 1 ? kFar : kRows;
  for (std::int64_t top = region.top; top < region.bottom; top += kRows) {
    // Fetching stays within `a`, since each miss of an unmapped page would walk the page table.
    const Matrices<const T> upcoming =
        block.rows < kMostRows ? Matrices<const T>{block.a.data}
                               : block.a.from(std::min(top + ahead, block.rows - kMostRows), 0);
    // The processor does not foresee stores under a mask, and a narrow `c` has no others.
    if (kVectors == 1 && block.cols <= kLanes<T> && top + kFar + kRows <= block.rows) {
      for (int row = 0; row < kRows; ++row) __builtin_prefetch(&block.c(top + kFar + row, 0), 1);
    }
    for (std::int64_t panel = region.first_panel; panel < region.last_panel; ++panel) {
      const std::int64_t left = panel * region.width;
      if (fetches_c) {
        for (int row = 0; row < kRows; ++row) {
          for (int v = 0; v < kVectors; ++v) {
            __builtin_prefetch(&block.c(top + row, 0) + left + v * kLanes<T>, 1, 2);
          }
        }
      }
      Tile<kRows, kVectors, T> tile{last, {}};
      tile.sum(block.a.from(top, 0), block.b.from(0, 0, panel), block.depth, upcoming);
      tile.finish(block, top, left);
    }
  }
}

/// Indexed by `(rows - 1) * kTileVectors + vectors - 1`.
template <class T, class Stored, int... kIndex>
constexpr auto tile_functions(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{
      multiply_tiles<std::min(kIndex / kTileVectors + 1, tile_rows(kIndex % kTileVectors + 1)),
                     kIndex % kTileVectors + 1, T, Stored>...};
}

template <class T, class Stored>
HWY_INLINE void multiply_region(const Block<T, Stored>& block, Region region) {
  static constexpr auto kFunctions =
      tile_functions<T, Stored>(std::make_integer_sequence<int, kMostRows * kTileVectors>{});
  const std::int64_t vectors = divide_up(region.cols, kLanes<T>);
  const std::int64_t height = tile_rows(vectors);
  for (const std::int64_t bottom = region.bottom; region.top < bottom; region.top = region.bottom) {
    const std::int64_t taken = next_even_groups(bottom - region.top, height);
    region.bottom = region.top + taken;
    kFunctions[(std::min(taken, height) - 1) * kTileVectors + vectors - 1](block, region);
  }
}

template <int kVectors, class T>
HWY_NOINLINE void multiply_strip(const Block<T>& block, std::int64_t left) {
  const std::int64_t rest = block.cols - left - (kVectors - 1) * kLanes<T>;
  Tile<1, kVectors, T> tile{FirstLanes<T>(std::min(rest, kLanes<T>)), {}};
  tile.sum(block.a, block.b.from(0, left), block.depth, {block.a.data});
  tile.finish(block, 0, left);
}

/// A single row has registers for several panels at once, if they lie side by side. Long runs of an
/// unaligned `b` fetch fewer cache lines twice.
template <class T>
void multiply_row(const Block<T>& block) {
  constexpr int kMostVectors = 4 * kTileVectors;
  for (std::int64_t left = 0; left < block.cols; left += kMostVectors * kLanes<T>) {
    with_constant<kMostVectors>(divide_up(block.cols - left, kLanes<T>),
                                [&]<int kVectors>() { multiply_strip<kVectors>(block, left); });
  }
}

template <int kWidth, class T, class Stored>
HWY_INLINE void multiply_panels(const Block<T, Stored>& block) {
  // The last panel follows the others while these rows of `a` and `c` are still in the cache.
  constexpr std::int64_t kBand = 24;
  const std::int64_t whole = block.cols / kWidth;
  const std::int64_t rest = block.cols % kWidth;
  for (std::int64_t top = 0, bottom = 0; top < block.rows; top = bottom) {
    bottom = whole == 0 || rest == 0 || block.rows - top < 2 * kBand ? block.rows : top + kBand;
    if (whole > 0) multiply_region(block, {top, bottom, 0, whole, kWidth, kWidth});
    if (rest > 0) multiply_region(block, {top, bottom, whole, whole + 1, kWidth, rest});
  }
}

template <class T, class Stored>
void multiply_block(const Block<T, Stored>& block) {
  constexpr int kWidth = kTileVectors * kLanes<T>;
  // Panels that lie side by side can be cut to any width.
  if constexpr (std::floating_point<T>) {
    if (block.b.batch_stride == kWidth && block.rows == 1) return multiply_row(block);
    // Narrower tiles are taller, and so may read `b` fewer times.
    const bool has_fewer_passes =
        block.rows <= 16 &&
        divide_up(block.rows, kMostRows) < divide_up(block.rows, tile_rows(kTileVectors));
    if (block.b.batch_stride == kWidth && kTileVectors > 2 && has_fewer_passes) {
      constexpr int kNarrower = kWidth - kLanes<T>;
      Block<T> recut = block;
      recut.b.batch_stride = kNarrower;
      return multiply_panels<kNarrower>(recut);
    }
  }
  multiply_panels<kWidth>(block);
}

template <class T, class Stored>
constexpr BlockKernel<T, Stored> describe(BlockKernel<T, Stored> /*kind*/) {
  return {kLanes<T>, kTileVectors * kLanes<T>, multiply_block<T, Stored>};
}

const BlockKernels* block_kernels() {
  static constexpr BlockKernels kKernels =
      std::apply([](auto... kind) { return BlockKernels{describe(kind)...}; }, BlockKernels{});
  return &kKernels;
}

}  // namespace
}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

HWY_EXPORT(block_kernels);

template <class T, class Stored>
const BlockKernel<T, Stored>& block_kernel() {
  return std::get<BlockKernel<T, Stored>>(*HWY_DYNAMIC_DISPATCH(block_kernels)());
}

template const BlockKernel<float>& block_kernel();
template const BlockKernel<double>& block_kernel();
template const BlockKernel<std::uint32_t>& block_kernel();
template const BlockKernel<std::uint32_t, std::int16_t>& block_kernel();
template const BlockKernel<std::uint32_t, std::int8_t>& block_kernel();

}  // namespace ferry::cpu
#endif
