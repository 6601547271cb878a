#include <array>
#include <mutex>
#include <shared_mutex>

#include "ferry/spmv.hpp"
#include "runtime/fail.hpp"
#include "runtime/placement.hpp"
#include "runtime/trip.hpp"
#include "workloads/spmv/shapes.hpp"

namespace ferry {

class SparseMatrix::State {
 public:
  State(const Queue& queue, const Csr& matrix)
      : device(queue.device()),
        spec{matrix.dtype(), matrix.shape()},
        entries(matrix.entries()),
        matrix_(matrix) {
    plan(queue, false, matrix.dtype());
  }

  /// Keeps `set_values` out for as long as the result lives.
  [[nodiscard]] std::shared_lock<std::shared_mutex> hold_values() {
    return std::shared_lock(values_mutex_);
  }

  const backend::SpmvPlan& plan(const Queue& queue, bool transpose, DType dtype) {
    Form& form = forms_.at((transpose ? 2 : 0) + (dtype == DType::f64 ? 1 : 0));
    const std::scoped_lock lock(form.planning);
    if (!form.plan) {
      timed(queue, Phase::plan, [&] {
        form.matrix = (transpose ? matrix_.transposed() : matrix_).with_dtype(dtype);
        form.plan = device.implementation().plan_spmv(queue, *form.matrix);
      });
    }
    return *form.plan;
  }

  void set_values(const Queue& queue, const ConstView& values) {
    const std::unique_lock lock(values_mutex_);
    const void* replaced = matrix_.values().data;
    matrix_ = matrix_.with_values(values);
    for (Form& form : forms_) {
      if (!form.plan || !form.matrix) continue;
      const bool is_original = form.matrix->values().data == replaced;
      form.matrix = is_original ? matrix_ : form.matrix->with_values(values);
      form.plan->set_values(queue, *form.matrix);
    }
  }

  const Device device;
  const Spec spec;
  const std::int64_t entries;

 private:
  /// The matrix or its transpose, in one type.
  struct Form {
    std::mutex planning;
    std::optional<Csr> matrix;
    std::unique_ptr<backend::SpmvPlan> plan;
  };

  std::shared_mutex values_mutex_;
  Csr matrix_;
  std::array<Form, 4> forms_;
};

Spec spmv_result(const Spec& matrix, const Spec& x, bool transpose) {
  const std::int64_t inputs = matrix.shape[transpose ? 0 : 1];
  if (x.shape.rank() < 1 || x.shape.rank() > 2 || x.shape[0] != inputs) {
    fail("spmv: expected x of shape ({0},) or ({0}, k) for {1} matrix of shape {2}, got {3}",
         inputs, transpose ? "the transpose of a" : "a", to_string(matrix.shape),
         to_string(x.shape));
  }
  Spec result{promote(matrix.dtype, x.dtype), x.shape};
  result.shape[0] = matrix.shape[transpose ? 1 : 0];
  return result;
}

SparseMatrix::SparseMatrix(const Queue& queue, const Csr& matrix, const std::string& variant) {
  require_variant(queue, "spmv", variant);
  state_ = std::make_shared<State>(queue, matrix);
}

void SparseMatrix::multiply(const Queue& queue, const ConstView& x, const View& y,
                            const SpmvOptions& options) const {
  require_device(queue, "spmv", device());
  const Spec result = result_for(x.spec(), options.transpose);
  Trip trip(queue, "spmv");
  const ConstView input = trip.input(x, result.dtype, Layout::columns);
  const View output = trip.output(y, result, Layout::columns, options.beta != 0);
  const auto hold = state_->hold_values();
  const backend::SpmvPlan& plan = state_->plan(queue, options.transpose, result.dtype);
  trip.run([&](backend::Queue& stream) {
    if (x.rank() == 1) {
      return plan.multiply(stream, {input.data, output.data, options.alpha, options.beta});
    }
    for (std::int64_t column = 0; column < x.shape[1]; ++column) {
      plan.multiply(stream, {input.at(1, column).data, output.at(1, column).data, options.alpha,
                             options.beta});
    }
  });
}

Array SparseMatrix::multiply(const Queue& queue, const ConstView& x) const {
  Array y = result_beside(queue, x, result_for(x.spec()));
  multiply(queue, x, y);
  return y;
}

Spec SparseMatrix::result_for(const Spec& x, bool transpose) const {
  return spmv_result(state_->spec, x, transpose);
}

void SparseMatrix::set_values(const Queue& queue, const ConstView& values) {
  require_device(queue, "spmv", device());
  if (on_device(values)) return set_values(queue, download(queue, values));
  timed(queue, Phase::plan, [&] { state_->set_values(queue, values); });
}

const Dims& SparseMatrix::shape() const { return state_->spec.shape; }

std::int64_t SparseMatrix::entries() const { return state_->entries; }

DType SparseMatrix::dtype() const { return state_->spec.dtype; }

const Device& SparseMatrix::device() const { return state_->device; }

}  // namespace ferry
