#include "workloads/spmv/planned.hpp"

#include "workloads/spmv/csr_builder.hpp"
#include "workloads/spmv/formats.hpp"

namespace ferry {
namespace {

/// For a plan that takes one vector at a time.
template <class Plan>
void multiply_each(const Plan& plan, DType dtype, backend::Queue& queue,
                   const backend::SpmvCall& call) {
  const std::int64_t size = size_of(real_type(dtype));
  for (std::int64_t side = 0; side < call.sides; ++side) {
    plan.multiply(queue, {static_cast<const std::byte*>(call.x) + side * call.x_stride * size,
                          static_cast<std::byte*>(call.y) + side * call.y_stride * size, call.alpha,
                          call.beta});
  }
}

class ByRows final : public Planned {
 public:
  ByRows(const Queue& queue, const Csr& matrix) : dtype_(matrix.dtype()) {
    const Csr real = as_real(matrix);
    plan_ = queue.device().implementation().plan_spmv(queue, real);
    bytes_ = csr_bytes(real);
    description_ = "compressed rows";
  }

  void multiply(backend::Queue& queue, const backend::SpmvCall& call) const override {
    multiply_each(*plan_, dtype_, queue, call);
  }

  void set_values(const Queue& queue, const Csr& matrix) override {
    plan_->set_values(queue, as_real(matrix));
  }

 private:
  DType dtype_;
  std::unique_ptr<backend::SpmvPlan> plan_;
};

class ByJaggedDiagonals final : public Planned {
 public:
  ByJaggedDiagonals(const Queue& queue, backend::SpmvFormats& formats, const Csr& matrix)
      : dtype_(matrix.dtype()),
        pattern_(as_real(matrix)),
        plan_(formats.plan(queue, pattern_, real_type(dtype_))) {
    set_values(queue, matrix);
    description_ = "jagged diagonals";
  }

  void multiply(backend::Queue& queue, const backend::SpmvCall& call) const override {
    multiply_each(*plan_, dtype_, queue, call);
  }

  void set_values(const Queue& queue, const Csr& matrix) override {
    const Array values = pattern_.values_of(as_real(matrix));
    plan_->set_values(queue, values);
    bytes_ = pattern_.bytes() + values.bytes();
  }

 private:
  DType dtype_;
  Jds pattern_;
  std::unique_ptr<backend::JdsPlan> plan_;
};

class Packed final : public Planned {
 public:
  Packed(const Queue& queue, backend::SpmvFormats& formats, const Csr& matrix,
         const packed::Limits& limits, packed::Pattern pattern)
      : limits_(limits),
        pattern_(std::move(pattern)),
        plan_(formats.plan(queue, pattern_, real_type(matrix.dtype()))) {
    set_values(queue, matrix);
  }

  void multiply(backend::Queue& queue, const backend::SpmvCall& call) const override {
    plan_->multiply(queue, call);
  }

  void set_values(const Queue& queue, const Csr& matrix) override {
    const packed::Values values =
        packed::pack_values(queue, matrix, pattern_, limits_,
                            [&](const Spec& spec) { return plan_->room_for_values(queue, spec); });
    plan_->set_values(queue, values);
    bytes_ = pattern_.bytes() + values.bytes();
    description_ = pattern_.description() + ", " + values.description();
  }

 private:
  packed::Limits limits_;
  packed::Pattern pattern_;
  std::unique_ptr<backend::PackedPlan> plan_;
};

}  // namespace

std::unique_ptr<Planned> Planned::make(const Queue& queue, const Csr& matrix,
                                       std::string_view variant) {
  if (auto* planner = dynamic_cast<SparsePlanner*>(&queue.device().implementation())) {
    return planner->plan(queue, matrix, variant);
  }
  backend::SpmvFormats* formats = queue.device().implementation().spmv_formats();
  if (formats == nullptr || variant == "csr") return std::make_unique<ByRows>(queue, matrix);
  if (variant == "jds") return std::make_unique<ByJaggedDiagonals>(queue, *formats, matrix);

  packed::Limits limits = formats->limits(queue, real_type(matrix.dtype()));
  limits.weighs_speed = variant == "auto";
  packed::Pattern pattern = packed::analyse(matrix, limits);
  // Counted with full values, which `set_values` may bring at any time.
  const std::int64_t most_bytes = pattern.bytes() + 4 * std::ssize(pattern.slices) +
                                  pattern.step_bits.size() * packed::kLanes *
                                      parts_of(pattern.cell) * size_of(real_type(matrix.dtype()));
  if (variant == "auto" && !is_complex(matrix.dtype()) && 5 * most_bytes > 6 * csr_bytes(matrix)) {
    return std::make_unique<ByRows>(queue, matrix);
  }
  return std::make_unique<Packed>(queue, *formats, matrix, limits, std::move(pattern));
}

}  // namespace ferry
