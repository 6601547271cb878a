#include "backends/reference/reference.hpp"
#include "runtime/arithmetic.hpp"

namespace ferry::reference {
namespace {

class Plan : public backend::SpmvPlan {
 public:
  explicit Plan(Csr matrix) : matrix_(std::move(matrix)) {}

  void multiply(backend::Queue& /*queue*/, const backend::SpmvCall& call) const override {
    const auto starts = matrix_.row_starts();
    const auto columns = matrix_.columns();
    with_float_type(matrix_.dtype(), [&]<class T>() {
      const T* values = matrix_.values().as<T>();
      const T* x = static_cast<const T*>(call.x);
      for (std::int64_t row = 0; row < matrix_.rows(); ++row) {
        Sum sum;
        for (std::int64_t i = starts[row]; i < starts[row + 1]; ++i) {
          sum.add(values[i], x[columns[i]]);
        }
        sum.store(static_cast<T*>(call.y)[row], call.alpha, call.beta);
      }
    });
  }

  void set_values(const Queue& /*queue*/, const Csr& matrix) override { matrix_ = matrix; }

 private:
  Csr matrix_;
};

}  // namespace

std::unique_ptr<backend::SpmvPlan> plan_spmv(const Csr& matrix) {
  return std::make_unique<Plan>(matrix);
}

}  // namespace ferry::reference
