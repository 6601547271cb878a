#include "backends/cpu/gemm/folded.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/gemm/folded.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/gemm/first_lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

/// `kFold` neighbours, over and over.
template <int kFold, class T>
HWY_INLINE hn::Vec<Tag<T>> repeated(const T* from) {
  if constexpr (kFold * sizeof(T) == 16) {
    return hn::LoadDup128(Tag<T>{}, from);
  } else {
    std::uint64_t bits = 0;
    __builtin_memcpy(&bits, from, sizeof bits);
    return hn::BitCast(Tag<T>{}, hn::Set(hn::Repartition<std::uint64_t, Tag<T>>{}, bits));
  }
}

/// `order` brings each row's terms together.
template <int kFold, int kCols, class T, class Index>
HWY_NOINLINE void multiply_columns(const Product<T>& part, const Index* order) {
  const Tag<T> tag;
  const auto indices = hn::SetTableIndices(tag, order);
  const FirstLanes<T> terms(kFold * part.m);
  const std::int64_t whole = part.k / kFold * kFold;
  // With fewer than four sums under way, each step waits for the one before.
  constexpr int kWays = divide_up(4, kCols);
  hn::Vec<Tag<T>> sums[kWays * kCols];
#pragma GCC unroll 8
  for (auto& sum : sums) sum = hn::Zero(tag);
  const auto add = [&](std::int64_t k, int way) HWY_ATTR __attribute__((always_inline)) {
    fetch_ahead(part.a.data + k * part.m);
    const auto factors = hn::TableLookupLanes(terms.load(part.a.data + k * part.m), indices);
#pragma GCC unroll 8
    for (int j = 0; j < kCols; ++j) {
      auto& sum = sums[way * kCols + j];
      sum = hn::MulAdd(factors, repeated<kFold>(&part.b(0, j) + k), sum);
    }
  };
  std::int64_t done = 0;
  for (; done + kWays * kFold <= whole; done += kWays * kFold) {
#pragma GCC unroll 4
    for (int way = 0; way < kWays; ++way) add(done + way * kFold, way);
  }
  for (; done < whole; done += kFold) add(done, 0);
#pragma GCC unroll 8
  for (int i = kCols; i < kWays * kCols; ++i) sums[i % kCols] = hn::Add(sums[i % kCols], sums[i]);
  HWY_ALIGN T lanes[kCols][hn::MaxLanes(tag)];
#pragma GCC unroll 8
  for (int j = 0; j < kCols; ++j) hn::Store(sums[j], tag, lanes[j]);
  for (std::int64_t i = 0; i < part.m; ++i) {
#pragma GCC unroll 8
    for (int j = 0; j < kCols; ++j) {
      T total = lanes[j][i * kFold];
      for (int term = 1; term < kFold; ++term) total += lanes[j][i * kFold + term];
      for (std::int64_t k = whole; k < part.k; ++k) total += part.a(i, k) * part.b(k, j);
      part.store(i, j, total);
    }
  }
}

template <int kFold, class T>
void multiply_all(const Product<T>& product) {
  const auto& [m, n, k, a, b, c, alpha, beta, count] = product;
  std::array<hwy::MakeSigned<T>, hn::MaxLanes(Tag<T>{})> order{};
  for (std::int64_t lane = 0; lane < kFold * m; ++lane) {
    order.at(lane) = static_cast<int>(lane % kFold * m + lane / kFold);
  }
  constexpr std::int64_t kRun = kFold * kBlockDepth;
  for (std::int64_t i = 0; i < count; ++i) {
    for (std::int64_t left = 0; left < n; left += kFoldedColumns) {
      for (std::int64_t done = 0; done == 0 || done < k; done += kRun) {
        const Product<T> part{m,
                              n - left,
                              std::min(kRun, k - done),
                              a.from(0, done, i),
                              b.from(done, left, i),
                              c.from(0, left, i),
                              alpha,
                              done == 0 ? beta : 1};
        with_constant<kFoldedColumns>(
            part.n, [&]<int kCols>() { multiply_columns<kFold, kCols>(part, order.data()); });
      }
    }
  }
}

/// Shorter vectors hold no two terms of two rows.
template <class T>
void compute_folded(const Product<T>& product) {
  if constexpr (hn::MaxLanes(Tag<T>{}) >= 4) {
    if constexpr (sizeof(T) == 4) {
      if (fold_of<T>(product.m, hn::MaxLanes(Tag<T>{})) == 4) return multiply_all<4>(product);
    }
    multiply_all<2>(product);
  }
}

void fold_floats(const Product<float>& product) { compute_folded(product); }
void fold_doubles(const Product<double>& product) { compute_folded(product); }

}  // namespace
}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

HWY_EXPORT(fold_floats);
HWY_EXPORT(fold_doubles);

void multiply_folded(const Product<float>& product) { HWY_DYNAMIC_DISPATCH(fold_floats)(product); }
void multiply_folded(const Product<double>& product) {
  HWY_DYNAMIC_DISPATCH(fold_doubles)(product);
}

}  // namespace ferry::cpu
#endif
