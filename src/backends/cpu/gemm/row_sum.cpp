#include "backends/cpu/gemm/row_sum.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/gemm/row_sum.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <int kRows, class T>
void add_rows(const Product<T>& product, std::int64_t first) {
  const hn::ScalableTag<T> tag;
  constexpr std::int64_t kLanes = hn::MaxLanes(tag);
  const Matrices<const T> rows{product.b.from(first, 0).data, 0, product.b.row_stride};
  const T* weights = product.a.data + first;
  T* sums = product.c.data;
  hn::Vec<decltype(tag)> factors[kRows];
  for (int i = 0; i < kRows; ++i) factors[i] = hn::Set(tag, weights[i]);

  const std::int64_t whole = product.n / kLanes * kLanes;
  for (std::int64_t col = 0; col < whole; col += kLanes) {
    auto sum = hn::Zero(tag);
    for (int i = 0; i < kRows; ++i) {
      sum = hn::MulAdd(factors[i], hn::LoadU(tag, &rows(i, col)), sum);
    }
    hn::StoreU(hn::Add(sum, hn::LoadU(tag, sums + col)), tag, sums + col);
  }
  for (std::int64_t col = whole; col < product.n; ++col) {
    T sum = 0;
    for (int i = 0; i < kRows; ++i) sum += weights[i] * rows(i, col);
    sums[col] += sum;
  }
}

template <class T>
void add_all_rows(const Product<T>& product) {
  constexpr int kStreams = 8;
  std::fill_n(product.c.data, product.n, 0);
  std::int64_t row = 0;
  for (; row + kStreams <= product.k; row += kStreams) add_rows<kStreams>(product, row);
  for (; row < product.k; ++row) add_rows<1>(product, row);
}

void sum_float_rows(const Product<float>& product) { add_all_rows(product); }
void sum_double_rows(const Product<double>& product) { add_all_rows(product); }

}  // namespace
}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

HWY_EXPORT(sum_float_rows);
HWY_EXPORT(sum_double_rows);

void sum_rows(const Product<float>& product) { HWY_DYNAMIC_DISPATCH(sum_float_rows)(product); }
void sum_rows(const Product<double>& product) { HWY_DYNAMIC_DISPATCH(sum_double_rows)(product); }

}  // namespace ferry::cpu
#endif
