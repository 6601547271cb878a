#include "backends/cpu/gemm/short_columns.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/gemm/short_columns.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/gemm/first_lanes-inl.hpp"
#include "backends/cpu/gemm/sum_lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

template <class T>
using Tag = hn::ScalableTag<T>;

/// In place of `FirstLanes`, since the processor does not foresee moves under a mask.
template <class T>
struct AllLanes {
  HWY_INLINE hn::Vec<Tag<T>> load(const T* from) const { return hn::LoadU(Tag<T>{}, from); }
  HWY_INLINE void store(hn::Vec<Tag<T>> value, T* to) const { hn::StoreU(value, Tag<T>{}, to); }
};

template <class T>
constexpr std::int64_t kAhead = 2048 / sizeof(T);

template <class T>
HWY_INLINE hn::Vec<Tag<T>> load_fetching(const T* from) {
  __builtin_prefetch(from + kAhead<T>);
  return hn::LoadU(Tag<T>{}, from);
}

/// A vector from `first`, with zeros from `end` on.
template <class T>
HWY_INLINE hn::Vec<Tag<T>> load_before(const T* data, std::int64_t first, std::int64_t end) {
  if (first >= end) return hn::Zero(Tag<T>{});
  return FirstLanes<T>(std::min<std::int64_t>(end - first, hn::MaxLanes(Tag<T>{})))
      .load(data + first);
}

template <class T, class Lanes>
HWY_INLINE void store_sums(const Product<T>& product, hn::Vec<Tag<T>> sums, const Lanes& lanes,
                           T* to) {
  const Tag<T> tag;
  sums = hn::Mul(sums, hn::Set(tag, product.alpha));
  if (product.beta != 0) sums = hn::MulAdd(lanes.load(to), hn::Set(tag, product.beta), sums);
  lanes.store(sums, to);
}

/// Each column is spread over `kSlots` lanes, so the sums of as many vectors fill one.
template <int kSlots, class T>
HWY_NOINLINE void multiply_spread(const Product<T> product) {
  const Tag<T> tag;
  using V = hn::Vec<Tag<T>>;
  constexpr int kLanes = hn::MaxLanes(tag);
  constexpr int kEach = kLanes / kSlots;
  const auto& [m, n, k, a, b, c, alpha, beta] = product;
  hwy::MakeSigned<T> order[kLanes];
  HWY_ALIGN T slots[kLanes];
  HWY_ALIGN T factors[kMostShortRows][kLanes];
  for (int lane = 0; lane < kLanes; ++lane) {
    const int term = lane % kSlots;
    order[lane] = (lane / kSlots * b.col_stride + term) % kLanes;
    slots[lane] = term;
    for (int row = 0; row < m; ++row) factors[row][lane] = term < k ? a(row, term) : 0;
  }
  const auto indices = hn::SetTableIndices(tag, order);
  const auto is_term = hn::Lt(hn::Load(tag, slots), hn::Set(tag, static_cast<T>(k)));
  const std::int64_t end = (n - 1) * b.col_stride + k;

  const auto multiply_columns = [&](std::int64_t left, const auto& cols, const auto& load) HWY_ATTR
      __attribute__((always_inline)) {
        V columns[kSlots];
#pragma GCC unroll 16
        for (int i = 0; i < kSlots; ++i) {
          const V near = load((left + i * kEach) * b.col_stride);
          columns[i] =
              hn::IfThenElseZero(is_term, kEach == 1 ? near : hn::TableLookupLanes(near, indices));
        }
        for (std::int64_t row = 0; row < m; ++row) {
          V sums[kSlots];
#pragma GCC unroll 16
          for (int i = 0; i < kSlots; ++i)
            sums[i] = hn::Mul(columns[i], hn::Load(tag, factors[row]));
          sum_lanes<kSlots, kSlots>(sums);
          store_sums(product, sums[0], cols, &c(row, 0) + left);
        }
      };
  std::int64_t left = 0;
  for (; left + kLanes <= n && (left + kLanes - kEach) * b.col_stride + kLanes <= end;
       left += kLanes) {
    multiply_columns(left, AllLanes<T>{},
                     [&](std::int64_t first) HWY_ATTR { return load_fetching(b.data + first); });
  }
  for (; left < n; left += kLanes) {
    multiply_columns(left, FirstLanes<T>(std::min<std::int64_t>(n - left, kLanes)),
                     [&](std::int64_t first) HWY_ATTR { return load_before(b.data, first, end); });
  }
}

/// Where the columns of `c` follow one another without gaps, a vector holds a few of them whole.
template <int kDepth, class T>
HWY_NOINLINE void multiply_interleaved(const Product<T> product) {
  const Tag<T> tag;
  constexpr int kLanes = hn::MaxLanes(tag);
  const auto& [m, n, k, a, b, c, alpha, beta] = product;
  const std::int64_t each = interleaved_columns(product, kLanes);
  hwy::MakeSigned<T> order[kDepth][kLanes] = {};
  HWY_ALIGN T weights[kDepth][kLanes] = {};
  for (int term = 0; term < kDepth; ++term) {
    for (std::int64_t col = 0, lane = 0; col < each; ++col) {
      for (std::int64_t row = 0; row < m; ++row, ++lane) {
        order[term][lane] = col * b.col_stride + term;
        weights[term][lane] = a(row, term);
      }
    }
  }
  const auto multiply_columns =
      [&](std::int64_t left, hn::Vec<Tag<T>> columns, const FirstLanes<T>& results) HWY_ATTR
      __attribute__((always_inline)) {
        auto sums = hn::Zero(tag);
#pragma GCC unroll 8
        for (int term = 0; term < kDepth; ++term) {
          const auto values = hn::TableLookupLanes(columns, hn::SetTableIndices(tag, order[term]));
          sums = hn::MulAdd(values, hn::Load(tag, weights[term]), sums);
        }
        store_sums(product, sums, results, c.data + left * m);
      };
  const std::int64_t end = (n - 1) * b.col_stride + k;
  const FirstLanes<T> whole(each * m);
  std::int64_t left = 0;
  for (; left + each <= n && left * b.col_stride + kLanes <= end; left += each) {
    // The processor does not foresee stores under a mask.
    __builtin_prefetch(c.data + left * m + kAhead<T>, 1);
    multiply_columns(left, load_fetching(&b(0, left)), whole);
  }
  for (; left < n; left += each) {
    multiply_columns(left, load_before(b.data, left * b.col_stride, end),
                     FirstLanes<T>(std::min(each, n - left) * m));
  }
}

template <class T>
void compute_short(const Product<T>& product) {
  constexpr unsigned kLanes = hn::MaxLanes(Tag<T>{});
  if (product.c.col_stride != 1) {
    return with_constant<divide_up(kLanes, 2)>(
        product.k, [&]<int kDepth>() { multiply_interleaved<kDepth>(product); });
  }
  with_constant<std::bit_width(kLanes)>(
      std::bit_width(slots_of_column(product, kLanes)),
      [&]<int kBits>() { multiply_spread<1 << (kBits - 1)>(product); });
}

void short_floats(const Product<float>& product) { compute_short(product); }
void short_doubles(const Product<double>& product) { compute_short(product); }

}  // namespace
}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

HWY_EXPORT(short_floats);
HWY_EXPORT(short_doubles);

void multiply_short_columns(const Product<float>& product) {
  HWY_DYNAMIC_DISPATCH(short_floats)(product);
}
void multiply_short_columns(const Product<double>& product) {
  HWY_DYNAMIC_DISPATCH(short_doubles)(product);
}

}  // namespace ferry::cpu
#endif
