// A slice's 32 lanes are a few vectors. Diagonals read x in place; for other slices it is
// gathered by plain loads, which are faster than the gather instructions of most processors.

#include "backends/cpu/spmv/kernels.hpp"
#include "runtime/vector_state.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/spmv/slices.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using namespace packed;

constexpr int kPrefetchBytes = 2048;

template <class T>
using Tag = hn::ScalableTag<T>;

template <class T, class Lines>
HWY_INLINE hn::Vec<Tag<T>> load_values(const Lines& lines, std::int64_t line, int lane) {
  const Tag<T> tag;
  const auto* from = lines.line(line);
  if constexpr (Lines::kShared) {
    return hn::Set(tag, *from);
  } else if constexpr (sizeof *from == sizeof(T)) {
    return hn::LoadU(tag, from + lane);
  } else {
    return hn::PromoteTo(tag, hn::LoadU(hn::Rebind<float, Tag<T>>{}, from + lane));
  }
}

/// Fetches as much of the matrix as one step reads, some way ahead of that step.
template <Cell kCell, class Offset, class Lines>
HWY_INLINE void prefetch_past(const Lines& lines, std::int64_t step, const std::uint32_t* words) {
  if constexpr (!std::is_void_v<Offset>) __builtin_prefetch(words + kPrefetchBytes / 4);
  if constexpr (!Lines::kShared) {
    const auto* values = reinterpret_cast<const char*>(lines.line(step * parts_of(kCell)));
    constexpr int kBytes = parts_of(kCell) * kLanes * sizeof *lines.line(0);
#pragma GCC unroll 36
    for (int at = 0; at < kBytes; at += 64) __builtin_prefetch(values + kPrefetchBytes + at);
  }
}

/// The elements of x that one vector of lanes needs. Without a type of `Offset`, it is a diagonal.
template <int kNumbers, class Offset, class T>
HWY_INLINE hn::Vec<Tag<T>> load_factors(const T* x, const std::uint32_t* words, int first_lane) {
  constexpr int kCount = hn::MaxLanes(Tag<T>{});
  if constexpr (std::is_void_v<Offset>) {
    return hn::LoadU(Tag<T>{}, x + first_lane);
  } else {
    // Loads are the limit, so each one brings several offsets. Unpacking four at a time for sixteen
    // lanes would run out of registers.
    constexpr int kAtOnce = std::min<int>(kCount, sizeof(Offset) == 4 || kCount > 8 ? 2 : 4);
    HWY_ALIGN T factors[kCount];
#pragma GCC unroll 16
    for (int lane = 0; lane < kCount; ++lane) {
      std::uint64_t offsets = 0;
      __builtin_memcpy(
          &offsets, reinterpret_cast<const Offset*>(words) + first_lane + lane / kAtOnce * kAtOnce,
          kAtOnce * sizeof(Offset));
      const auto offset = static_cast<Offset>(offsets >> lane % kAtOnce * 8 * sizeof(Offset));
      factors[lane] = x[std::int64_t{offset} * kNumbers];
    }
    return hn::Load(Tag<T>{}, factors);
  }
}

/// `added` in the lanes that hold an entry, and `kept` in the others.
template <class V>
HWY_INLINE V where_entries(const Step& step, int first_lane, V added, V kept) {
  const hn::DFromV<V> tag;
#if HWY_TARGET == HWY_AVX2
  // A mask would take three steps to make, and one shift brings each lane's bit to its sign.
  const hn::RebindToUnsigned<decltype(tag)> whole;
  const auto shifts = hn::Sub(hn::Set(whole, 31 - first_lane), hn::Iota(whole, 0));
  const auto bits = hn::Set(hn::Repartition<std::uint32_t, decltype(tag)>{}, step.lanes);
  return hn::IfNegativeThenElse(hn::BitCast(tag, hn::BitCast(whole, bits) << shifts), added, kept);
#else
  const std::uint64_t bits = step.lanes >> first_lane;
  return hn::IfThenElse(hn::LoadMaskBits(tag, reinterpret_cast<const std::uint8_t*>(&bits)), added,
                        kept);
#endif
}

/// Stores past the caches, in parts of 16 bytes, since few arrays are aligned to more.
template <class T>
HWY_INLINE void stream(hn::Vec<Tag<T>> vector, T* to) {
  const hn::CappedTag<T, 16 / sizeof(T)> part;
  HWY_ALIGN T lanes[hn::MaxLanes(Tag<T>{})];
  hn::Store(vector, Tag<T>{}, lanes);
  constexpr std::size_t kStep = hn::MaxLanes(part);
#pragma GCC unroll 4
  for (std::size_t i = 0; i < sizeof lanes / sizeof(T); i += kStep) {
    hn::Stream(hn::Load(part, lanes + i), part, to + i);
  }
}

/// For sums that cannot go to y as whole vectors. `lanes` has each row of the cell in turn.
template <Cell kCell, class T>
HWY_NOINLINE void store_lanes(const SliceTask<T>& task, const Slice slice, T* lanes) {
  constexpr int kWidth = width_of(kCell);
  for (int part = 0; part < kWidth; ++part) {
    for (int count = kLanes / 2; count >= kLanes >> slice.spread; count /= 2) {
      T* own = lanes + part * kLanes;
      for (std::int64_t i = 0; i < count; ++i) own[i] = own[2 * i] + own[2 * i + 1];
    }
    if (slice.pieces > 0) task.piece_sums[slice.piece * kWidth + part] = lanes[part * kLanes];
  }
  if (slice.pieces > 0) return;
  const Vectors<T> vectors = task.vectors;
  const auto* listed = task.pattern.words.template as<std::uint32_t>() + slice.first_word;
#pragma GCC unroll 4
  for (int i = 0; i < slice.rows; ++i) {
    const std::int64_t row = slice.lists_rows ? listed[i] : slice.first_row + i * side_of(kCell);
    for (int part = 0; part < kWidth; ++part) {
      vectors.store(row * numbers_of(kCell) + part, lanes[part * kLanes + i]);
    }
  }
}

template <Cell kCell, class Offset, class T, class Lines>
HWY_NOINLINE void multiply_slice(const SliceTask<T>& task, const Slice& slice, const Lines lines) {
  const Tag<T> tag;
  constexpr int kStride = hn::MaxLanes(tag);
  constexpr int kVectors = kLanes / kStride;
  constexpr int kWidth = width_of(kCell);
  hn::Vec<Tag<T>> sums[kWidth * kVectors];
#pragma GCC unroll 32
  for (auto& sum : sums) sum = hn::Zero(tag);

  const Step* steps = task.pattern.step_bits.template as<Step>() + slice.first_step;
  const std::uint32_t* words = task.pattern.words.template as<std::uint32_t>() + slice.first_word +
                               (slice.lists_rows ? slice.rows : 0);
  const bool prefetches = task.prefetches;
  for (std::int64_t step = 0; step < slice.steps; ++step) {
    const T* x = task.vectors.x + std::int64_t{steps[step].column} * numbers_of(kCell);
    // Keeps the compiler from adding the step's column to every offset instead.
    asm("" : "+r"(x));
    if (prefetches) prefetch_past<kCell, Offset>(lines, step, words);
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) {
      hn::Vec<Tag<T>> factors[kWidth];
#pragma GCC unroll 3
      for (int i = 0; i < kWidth; ++i) {
        factors[i] = load_factors<numbers_of(kCell), Offset>(x + i, words, v * kStride);
      }
#pragma GCC unroll 9
      for (int i = 0; i < kWidth * kWidth; ++i) {
        const Term term = term_of(kCell, i);
        const auto value = load_values<T>(lines, step * parts_of(kCell) + term.part, v * kStride);
        auto& sum = sums[term.row * kVectors + v];
        sum = where_entries(steps[step], v * kStride,
                            term.is_negated ? hn::NegMulAdd(value, factors[term.column], sum)
                                            : hn::MulAdd(value, factors[term.column], sum),
                            sum);
      }
    }
    if constexpr (!std::is_void_v<Offset>) {
      constexpr int kStepWords = kLanes / 4 * sizeof(Offset);
      words += kStepWords;
    }
  }

  const Vectors<T>& vectors = task.vectors;
  if (kWidth == 1 && slice.rows == kLanes && !slice.lists_rows) {
    T* y = vectors.y + slice.first_row;
    const auto alpha = hn::Set(tag, vectors.alpha);
    const T beta = vectors.beta;
    const bool bypasses_caches =
        task.bypasses_caches && reinterpret_cast<std::uintptr_t>(y) % 16 == 0;
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v, y += kStride) {
      const auto old = beta == 0 ? hn::Zero(tag) : hn::Mul(hn::Set(tag, beta), hn::LoadU(tag, y));
      const auto result = hn::MulAdd(alpha, sums[v], old);
      if (bypasses_caches) {
        stream(result, y);
      } else {
        hn::StoreU(result, tag, y);
      }
    }
    return;
  }
  HWY_ALIGN T lanes[kWidth * kLanes];
#pragma GCC unroll 32
  for (int i = 0; i < kWidth * kVectors; ++i) hn::Store(sums[i], tag, lanes + i * kStride);
  store_lanes<kCell>(task, slice, lanes);
}

template <Cell kCell, class T>
void multiply_each(const SliceTask<T>& task) {
  for (const Slice& slice : task.slices) {
    const std::int64_t index = &slice - task.pattern.slices.data();
    with_value_lines<T>(task.values, index, parts_of(kCell), [&](auto lines) {
      if constexpr (kCell == Cell::real) {
        if (slice.offset_bytes == 0) return multiply_slice<kCell, void>(task, slice, lines);
        if (slice.offset_bytes == 1) return multiply_slice<kCell, std::uint8_t>(task, slice, lines);
      }
      if (slice.offset_bytes == 2) return multiply_slice<kCell, std::uint16_t>(task, slice, lines);
      multiply_slice<kCell, std::uint32_t>(task, slice, lines);
    });
  }
}

template <class T>
void multiply_all(const SliceTask<T>& task) {
  with_cell(task.pattern.cell, [&]<Cell kCell>() { multiply_each<kCell>(task); });
  if (task.bypasses_caches) hwy::FlushStream();
}

void multiply_floats(const SliceTask<float>& task) { multiply_all(task); }
void multiply_doubles(const SliceTask<double>& task) { multiply_all(task); }

}  // namespace
}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

HWY_EXPORT(multiply_floats);
HWY_EXPORT(multiply_doubles);

// GCC leaves out its own clearing where a kernel ends by calling `store_lanes`.
void multiply_slices(const SliceTask<float>& task) {
  HWY_DYNAMIC_DISPATCH(multiply_floats)(task);
  clear_upper_halves();
}

void multiply_slices(const SliceTask<double>& task) {
  HWY_DYNAMIC_DISPATCH(multiply_doubles)(task);
  clear_upper_halves();
}

}  // namespace ferry::cpu
#endif
