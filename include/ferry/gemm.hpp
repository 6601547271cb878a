#pragma once

#include <string>

#include "ferry/array.hpp"

namespace ferry {

struct GemmOptions {
  double alpha = 1;
  /// When zero, `c` is written and never read.
  double beta = 0;
  std::string variant = "auto";
};

/// `c = alpha * a * b + beta * c`, for matrices with any strides; `View::transposed` transposes.
/// Either input may be a stack of matrices, [batch, rows, columns]; a single one is shared.
void gemm(const Queue& queue, const ConstView& a, const ConstView& b, const View& c,
          const GemmOptions& options = {});

/// `a * b`, in the memory where `a` lives.
Array gemm(const Queue& queue, const ConstView& a, const ConstView& b);

/// The type and shape that `c` must have. Throws InputError if the inputs do not fit.
Spec gemm_result(const Spec& a, const Spec& b);

}  // namespace ferry
