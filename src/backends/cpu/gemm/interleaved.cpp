#include "backends/cpu/gemm/interleaved.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/gemm/interleaved.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/gemm/first_lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

template <int kDepth, class T>
HWY_NOINLINE void multiply_one(const Product<T> product) {
  const Tag<T> tag;
  constexpr int kLanes = hn::MaxLanes(tag);
  const auto& [m, n, k, a, b, c, alpha, beta, count] = product;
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
        results.update(sums, alpha, beta, c.data + left * m);
      };
  const std::int64_t end = (n - 1) * b.col_stride + k;
  const FirstLanes<T> whole(each * m);
  std::int64_t left = 0;
  for (; left + each <= n && left * b.col_stride + kLanes <= end; left += each) {
    fetch_ahead(&b(0, left));
    fetch_ahead(c.data + left * m);
    multiply_columns(left, hn::LoadU(tag, &b(0, left)), whole);
  }
  for (; left < n; left += each) {
    const std::int64_t cols = std::min(each, n - left);
    multiply_columns(left, FirstLanes<T>((cols - 1) * b.col_stride + k).load(&b(0, left)),
                     FirstLanes<T>(cols * m));
  }
}

template <class T>
void compute_interleaved(const Product<T>& product) {
  with_constant<divide_up(hn::MaxLanes(Tag<T>{}), 2)>(product.k, [&]<int kDepth>() {
    for (std::int64_t i = 0; i < product.count; ++i) multiply_one<kDepth>(product.of_stack(i));
  });
}

void interleave_floats(const Product<float>& product) { compute_interleaved(product); }
void interleave_doubles(const Product<double>& product) { compute_interleaved(product); }

}  // namespace
}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

HWY_EXPORT(interleave_floats);
HWY_EXPORT(interleave_doubles);

void multiply_interleaved(const Product<float>& product) {
  HWY_DYNAMIC_DISPATCH(interleave_floats)(product);
}
void multiply_interleaved(const Product<double>& product) {
  HWY_DYNAMIC_DISPATCH(interleave_doubles)(product);
}

}  // namespace ferry::cpu
#endif
