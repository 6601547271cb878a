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
  /// Takes the complex conjugates of the matrix's values.
  bool conjugate = false;
};

/// A sparse matrix planned for one device. Copies share the plan; threads and queues may too.
///
/// The transpose, the conjugate, and products in a wider type are planned on first use.
class SparseMatrix {
 public:
  /// "auto" packs the matrix. "csr" plans in no time, which suits a few products.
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

  /// What was planned, with its latest values.
  [[nodiscard]] Csr matrix() const;
  [[nodiscard]] const Dims& shape() const;
  [[nodiscard]] std::int64_t entries() const;
  [[nodiscard]] DType dtype() const;
  [[nodiscard]] const Device& device() const;
  /// What the plan keeps on the device.
  [[nodiscard]] std::int64_t bytes() const;
  /// What the planner chose, such as "diagonals, full values, 4.3 bytes per entry".
  [[nodiscard]] std::string storage() const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace ferry
