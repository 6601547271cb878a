#pragma once

#include <cmath>

#include "runtime/backend.hpp"

// Plain loops that a reader can check by eye. They share no arithmetic with any other back end.
namespace ferry::reference {

/// A sum of products in float64 that also keeps what each rounding lost, so that it is as good as
/// twice the precision.
class Sum {
 public:
  void add(double a, double b) {
    const double product = a * b;
    const double total = sum_ + product;
    const double absorbed = total - sum_;
    lost_ += (sum_ - (total - absorbed)) + (product - absorbed) + std::fma(a, b, -product);
    sum_ = total;
  }

  [[nodiscard]] double value() const { return std::isfinite(lost_) ? sum_ + lost_ : sum_; }

  /// `alpha * sum + beta * out`, into `out`, which is not read when `beta` is zero.
  template <class T>
  void store(T& out, double alpha, double beta) const {
    out = static_cast<T>(beta == 0 ? alpha * value() : std::fma(alpha, value(), beta * out));
  }

 private:
  double sum_ = 0;
  double lost_ = 0;
};

std::unique_ptr<backend::SpmvPlan> plan_spmv(const Csr& matrix);
void gemm(const backend::GemmCall& call);
std::unique_ptr<backend::MlpPlan> plan_mlp(const std::vector<backend::DenseLayer>& layers);
void sobel(const backend::SobelCall& call);
void checksum(const backend::ChecksumCall& call);

}  // namespace ferry::reference
