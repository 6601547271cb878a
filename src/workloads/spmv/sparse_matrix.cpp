#include <fmt/core.h>

#include <array>
#include <mutex>
#include <shared_mutex>

#include "ferry/spmv.hpp"
#include "runtime/fail.hpp"
#include "runtime/parts.hpp"
#include "runtime/trip.hpp"
#include "workloads/spmv/planned.hpp"
#include "workloads/spmv/shapes.hpp"

namespace ferry {
namespace {

void multiply_sides(const Queue& queue, const Planned& plan, const ConstView& x, const View& y,
                    const Spec& result, const SpmvOptions& options) {
  Trip trip(queue, "spmv");
  const ConstView input = trip.input(x, result.dtype, Layout::columns);
  const View output = trip.output(y, result, Layout::columns, options.beta != 0);
  backend::SpmvCall call{input.data, output.data, options.alpha, options.beta};
  if (x.rank() == 2) {
    const std::int64_t parts = is_complex(result.dtype) ? 2 : 1;
    call.sides = x.shape[1];
    // A step into an empty array would leave its memory, which OpenCL refuses.
    call.x_stride = x.shape[0] == 0 ? 0 : input.strides[1] * parts;
    call.y_stride = output.strides[1] * parts;
  }
  trip.run([&](backend::Queue& stream) { plan.multiply(stream, call); });
}

}  // namespace

class SparseMatrix::State {
 public:
  State(const Queue& queue, const Csr& matrix, std::string variant)
      : device(queue.device()),
        spec{matrix.dtype(), matrix.shape()},
        entries(matrix.entries()),
        variant_(std::move(variant)),
        matrix_(matrix),
        original_(plan(queue, {}, matrix.dtype())) {}

  /// Keeps `set_values` out for as long as the result lives.
  [[nodiscard]] std::shared_lock<std::shared_mutex> hold_values() {
    return std::shared_lock(values_mutex_);
  }

  const Planned& plan(const Queue& queue, const SpmvOptions& options, DType dtype) {
    const bool conjugate = options.conjugate && is_complex(spec.dtype);
    Form& form = forms_.at((options.transpose ? 8 : 0) + (conjugate ? 4 : 0) +
                           (is_complex(dtype) ? 2 : 0) + (real_type(dtype) == DType::f64 ? 1 : 0));
    const std::scoped_lock lock(form.planning);
    if (!form.plan) {
      while_planning(queue, [&] {
        form.conjugate = conjugate;
        form.matrix = (options.transpose ? matrix_.transposed() : matrix_).with_dtype(dtype);
        form.plan = Planned::make(queue, form.values(), variant_);
      });
    }
    return *form.plan;
  }

  [[nodiscard]] const Planned& original() const { return original_; }

  [[nodiscard]] Csr matrix() {
    const auto hold = hold_values();
    return matrix_;
  }

  void set_values(const Queue& queue, const ConstView& values) {
    const std::unique_lock lock(values_mutex_);
    const void* replaced = matrix_.values().data;
    matrix_ = matrix_.with_values(values);
    for (Form& form : forms_) {
      if (!form.plan || !form.matrix) continue;
      const bool is_original = form.matrix->values().data == replaced;
      form.matrix = is_original ? matrix_ : form.matrix->with_values(values);
      form.plan->set_values(queue, form.values());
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
    bool conjugate = false;
    std::unique_ptr<Planned> plan;

    [[nodiscard]] Csr values() const {
      // NOLINTNEXTLINE(bugprone-unchecked-optional-access): a form is used only once it is set
      return conjugate ? matrix->conjugated() : *matrix;
    }
  };

  std::string variant_;
  std::shared_mutex values_mutex_;
  Csr matrix_;
  std::array<Form, 16> forms_;
  const Planned& original_;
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
  state_ = std::make_shared<State>(queue, matrix, variant);
}

void SparseMatrix::multiply(const Queue& queue, const ConstView& x, const View& y,
                            const SpmvOptions& options) const {
  require_device(queue, "spmv", device());
  const Spec result = result_for(x.spec(), options.transpose);
  const auto hold = state_->hold_values();
  const Planned& plan = state_->plan(queue, options, result.dtype);
  if (x.rank() == 1 || !is_long_trip(queue, x, y)) {
    return multiply_sides(queue, plan, x, y, result, options);
  }
  require_output("spmv", y, result);
  const Unshared kept(queue, x, y);
  const std::int64_t size = size_of(result.dtype);
  // Under 1 KiB of each row, gathering a row-major array costs more than the overlap gains.
  const std::int64_t grain = kept.strides[0] == 1 && y.strides[0] == 1 ? 1 : 1024 / size;
  for_each_part(queue, {1, x.shape[1], (x.shape[0] + y.shape[0]) * size, grain},
                [&](const Queue& lane, const Part& part) {
                  const View own = y.slice(1, part.first_row, part.rows);
                  multiply_sides(lane, plan, kept.slice(1, part.first_row, part.rows), own,
                                 own.spec(), options);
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
  while_planning(queue, [&] { state_->set_values(queue, values); });
}

Csr SparseMatrix::matrix() const { return state_->matrix(); }

const Dims& SparseMatrix::shape() const { return state_->spec.shape; }

std::int64_t SparseMatrix::entries() const { return state_->entries; }

DType SparseMatrix::dtype() const { return state_->spec.dtype; }

const Device& SparseMatrix::device() const { return state_->device; }

std::int64_t SparseMatrix::bytes() const {
  const auto hold = state_->hold_values();
  return state_->original().bytes();
}

std::string SparseMatrix::storage() const {
  const auto hold = state_->hold_values();
  const Planned& plan = state_->original();
  if (entries() == 0) return plan.description();
  return fmt::format("{}, {:.1f} bytes per entry", plan.description(),
                     static_cast<double>(plan.bytes()) / static_cast<double>(entries()));
}

}  // namespace ferry
