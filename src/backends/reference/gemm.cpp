#include "backends/reference/reference.hpp"
#include "runtime/parallel.hpp"

namespace ferry::reference {

void gemm(const backend::GemmCall& call) {
  with_float_type(call.dtype, [&]<class T>() {
    const auto compute_rows = [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t row = first; row < last; ++row) {
        const auto a = call.a.as<const T>().from(row % call.m, 0, row / call.m);
        const auto b = call.b.as<const T>().from(0, 0, row / call.m);
        const auto c = call.c.as<T>().from(row % call.m, 0, row / call.m);
        for (std::int64_t column = 0; column < call.n; ++column) {
          Sum sum;
          for (std::int64_t i = 0; i < call.k; ++i) sum.add(a(0, i), b(i, column));
          sum.store(c(0, column), call.alpha, call.beta);
        }
      }
    };
    parallel_pieces(call.batch * call.m, grain_for(1 << 16, call.n * call.k), compute_rows);
  });
}

}  // namespace ferry::reference
