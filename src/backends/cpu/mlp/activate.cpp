#include "backends/cpu/mlp/activate.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/mlp/activate.cpp"
#include <hwy/foreach_target.h>
// Highway's own order: the math header needs the target that the one above selects.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include "backends/cpu/gemm/first_lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

template <class Tag, class V>
HWY_INLINE V activated(Tag tag, V x, const Activation& activation) {
  using T = hn::TFromD<Tag>;
  const V one = hn::Set(tag, 1);
  const auto negative = hn::Lt(x, hn::Zero(tag));
  if (activation.kind == Activation::leaky_relu) {
    return hn::IfThenElse(negative, hn::Mul(x, hn::Set(tag, static_cast<T>(activation.slope))), x);
  }
  // Highway's functions are defined for finite arguments only.
  const auto is_nan = hn::IsNaN(x);
  const V limit = hn::Set(tag, 2000);
  const V finite = hn::IfThenZeroElse(is_nan, hn::Clamp(x, hn::Neg(limit), limit));
  if (activation.kind == Activation::tanh) return hn::IfThenElse(is_nan, x, hn::Tanh(tag, finite));
  const V decay = hn::Exp(tag, hn::Neg(hn::Abs(finite)));
  return hn::IfThenElse(is_nan, x,
                        hn::Div(hn::IfThenElse(negative, decay, one), hn::Add(one, decay)));
}

template <class T>
void activate_rows(const Activation& activation, backend::Matrices<T> values, std::int64_t rows,
                   std::int64_t cols) {
  if (activation.kind != Activation::leaky_relu && activation.kind != Activation::sigmoid &&
      activation.kind != Activation::tanh) {
    return;
  }
  const hn::ScalableTag<T> tag;
  constexpr std::int64_t kLanes = hn::MaxLanes(tag);
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t col = 0; col < cols; col += kLanes) {
      const FirstLanes<T> lanes(std::min(kLanes, cols - col));
      T* at = &values(row, col);
      lanes.store(activated(tag, lanes.load(at), activation), at);
    }
  }
}

void activate_floats(const Activation& activation, backend::Matrices<float> values,
                     std::int64_t rows, std::int64_t cols) {
  activate_rows(activation, values, rows, cols);
}

void activate_doubles(const Activation& activation, backend::Matrices<double> values,
                      std::int64_t rows, std::int64_t cols) {
  activate_rows(activation, values, rows, cols);
}

}  // namespace
}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

HWY_EXPORT(activate_floats);
HWY_EXPORT(activate_doubles);

void activate_block(const Activation& activation, backend::Matrices<float> values,
                    std::int64_t rows, std::int64_t cols) {
  HWY_DYNAMIC_DISPATCH(activate_floats)(activation, values, rows, cols);
}

void activate_block(const Activation& activation, backend::Matrices<double> values,
                    std::int64_t rows, std::int64_t cols) {
  HWY_DYNAMIC_DISPATCH(activate_doubles)(activation, values, rows, cols);
}

}  // namespace ferry::cpu
#endif
