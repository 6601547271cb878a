#include "backends/cpu/cpu.hpp"
#include "backends/cpu/gemm/choice.hpp"
#include "backends/cpu/gemm/shallow.hpp"
#include "runtime/parallel.hpp"

namespace ferry::cpu {
namespace {

/// Whether threads share the work best by ranges of `k`, and so read no input twice.
template <class T>
bool is_deep(const Product<T>& product) {
  const std::int64_t side = std::max(product.m, product.n);
  return side <= 256 && product.k > std::max(kRangeDepth, 16 * side);
}

template <class T>
void multiply_stack(const Product<T>& given) {
  // A tiny product is done in the time that choosing would take.
  if (given.count == 1 && std::max({given.m, given.n, given.k}) <= 24) {
    return is_shallow(given, block_kernel<T>().lanes) ? multiply_shallow(given)
                                                      : multiply_blocked(given);
  }
  const Choice choice = choose(given);
  const Product<T> product = choice.is_turned ? given.transposed() : given;
  const bool is_blocked =
      choice.way.kernel == Kernel::tiles && product.c.col_stride == 1 && !is_deep(product);
  const auto multiply = [&](const Product<T>& some) {
    if (is_blocked) return multiply_blocked(some, some.count == 1);
    multiply_skinny(some, choice.way);
  };
  if (product.count == 1) return multiply(product);
  parallel_pieces(product.count, even_grain(product.count, product.count * choice.way.steps),
                  [&](std::int64_t first, std::int64_t last) {
                    multiply(product.of_stack(first, last - first));
                  });
}

}  // namespace

void gemm(const backend::GemmCall& call) {
  with_float_type(call.dtype, [&]<class T>() {
    multiply_stack<T>({call.m, call.n, call.k, call.a.as<const T>(), call.b.as<const T>(),
                       call.c.as<T>(), static_cast<T>(call.alpha), static_cast<T>(call.beta),
                       call.batch});
  });
}

}  // namespace ferry::cpu
