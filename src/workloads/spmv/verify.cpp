#include <fmt/core.h>

#include <cmath>

#include "workloads/comparison.hpp"
#include "workloads/spmv/shapes.hpp"

namespace ferry {

Verdict verify_spmv(const Csr& matrix, const ConstView& x, const ConstView& y,
                    const SpmvOptions& options, const std::optional<ConstView>& before) {
  require_result(y, spmv_result({matrix.dtype(), matrix.shape()}, x.spec(), options.transpose));
  const Csr a = (options.transpose ? matrix.transposed() : matrix).with_dtype(DType::f64);
  const Array inputs = convert(as_columns(x), DType::f64);
  const Array got = convert(as_columns(y), DType::f64);
  const Array old = output_before(y, options.beta, before);
  const Array exact = convert(as_columns<const void>(old), DType::f64);
  const Device reference("reference");
  SparseMatrix(reference, a).multiply(reference, inputs, exact, {options.alpha, options.beta});

  const auto starts = a.row_starts();
  const auto columns = a.columns();
  const auto* values = a.values().as<double>();
  const std::int64_t sides = inputs.shape[1];
  Verdict verdict;
  for (std::int64_t row = 0; row < a.rows(); ++row) {
    for (std::int64_t side = 0; side < sides; ++side) {
      double magnitude = 0;
      for (std::int64_t i = starts[row]; i < starts[row + 1]; ++i) {
        magnitude += std::abs(values[i] * inputs.as<double>()[columns[i] * sides + side]);
      }
      const std::int64_t at = row * sides + side;
      magnitude =
          magnitude * std::abs(options.alpha) + std::abs(options.beta * old.as<double>()[at]);
      check_element(
          verdict, y.dtype, {got.as<double>()[at], exact.as<double>()[at], magnitude},
          static_cast<double>(starts[row + 1] - starts[row] + 3), std::abs(options.alpha), [&] {
            return y.rank() == 1 ? fmt::format("y[{}]", row) : fmt::format("y[{}, {}]", row, side);
          });
    }
  }
  return verdict;
}

}  // namespace ferry
