#pragma once

#include <memory>
#include <string>

#include "ferry/array.hpp"
#include "ferry/csr.hpp"

namespace ferry {

struct SpmvOptions {
  double alpha = 1;
  /// When zero, `y` is written and never read.
  double beta = 0;
  bool transpose = false;
};

/// A sparse matrix planned for one device. Copies share the plan; threads and queues may too.
///
/// The transpose, and float64 products of a float32 matrix, are planned on first use.
class SparseMatrix {
 public:
  SparseMatrix(const Queue& queue, const Csr& matrix, const std::string& variant = "auto");

  /// `y = alpha * A * x + beta * y`. `x` is a vector, or a matrix of several right-hand sides.
  void multiply(const Queue& queue, const ConstView& x, const View& y,
                const SpmvOptions& options = {}) const;
  /// `A * x`, in the memory where `x` lives.
  [[nodiscard]] Array multiply(const Queue& queue, const ConstView& x) const;
  /// The type and shape that `y` must have. Throws InputError if `x` does not fit.
  [[nodiscard]] Spec result_for(const Spec& x, bool transpose = false) const;

  /// New values on the same pattern, in the order that the Csr's factory was given them.
  void set_values(const Queue& queue, const ConstView& values);

  [[nodiscard]] const Dims& shape() const;
  [[nodiscard]] std::int64_t entries() const;
  [[nodiscard]] DType dtype() const;
  [[nodiscard]] const Device& device() const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace ferry
