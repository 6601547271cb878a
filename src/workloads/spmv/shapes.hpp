#pragma once

#include "ferry/csr.hpp"

namespace ferry {

/// The type and shape of `A * x`, or of its transpose's product. Throws InputError on a misfit.
Spec spmv_result(const Spec& matrix, const Spec& x, bool transpose);

/// A vector as a matrix of one column; a matrix as it is.
template <class Void>
BasicView<Void> as_columns(const BasicView<Void>& view) {
  return view.rank() == 1 ? view.with_axis(1) : view;
}

}  // namespace ferry
