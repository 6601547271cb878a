#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "runtime/arithmetic.hpp"
#include "workloads/comparison.hpp"
#include "workloads/random.hpp"

namespace ferry {
namespace {

using Positions = std::vector<std::int64_t>;

constexpr std::int64_t kSampledLines = 24;
constexpr std::int64_t kSuspectRows = 8;

/// Judges one product of a stack. All its matrices are dense float64.
class ProductCheck {
 public:
  struct Matrices {
    Array a;
    Array b_transposed;
    Array got;
    Array before;
  };

  ProductCheck(Matrices matrices, DType dtype, const GemmOptions& options, std::string prefix)
      : of_(std::move(matrices)),
        dtype_(dtype),
        alpha_(options.alpha),
        beta_(options.beta),
        prefix_(std::move(prefix)),
        m_(of_.got.shape[0]),
        n_(of_.got.shape[1]),
        k_(of_.a.shape[1]) {}

  void check_all(Verdict& verdict, NormRule& norm) const {
    check(sample_positions(m_, m_), sample_positions(n_, n_), verdict, norm);
  }

  void check_sample(Verdict& verdict, NormRule& norm) const {
    Positions rows = sample_positions(m_, kSampledLines);
    for (const std::int64_t row : suspect_rows()) {
      if (!std::ranges::binary_search(rows, row)) {
        rows.insert(std::ranges::lower_bound(rows, row), row);
      }
    }
    check(rows, sample_positions(n_, n_), verdict, norm);
    Positions other_rows;
    std::ranges::set_difference(sample_positions(m_, m_), rows, std::back_inserter(other_rows));
    check(other_rows, sample_positions(n_, kSampledLines), verdict, norm);
    verdict.sampled = true;
  }

 private:
  void check(const Positions& rows, const Positions& columns, Verdict& verdict,
             NormRule& norm) const {
    const Array a = take_rows(of_.a, rows, DType::f64);
    const Array b = take_rows(of_.b_transposed, columns, DType::f64);
    const Array products = gemm(Device("reference"), a, b.transposed());
    const double* product = products.as<double>();
    with_float_type(dtype_, [&]<class T>() {
      for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
        for (std::int64_t j = 0; j < std::ssize(columns); ++j) {
          const std::int64_t at = rows[i] * n_ + columns[j];
          const double old = beta_ * of_.before.as<double>()[at];
          const PlainDot<T> plain(a.as<double>() + i * k_, b.as<double>() + j * k_, k_);
          const Comparison element{of_.got.as<double>()[at], std::fma(alpha_, *product++, old),
                                   std::abs(alpha_) * plain.magnitude + std::abs(old)};
          const Place place = [&] {
            return fmt::format("{}{}, {}]", prefix_, rows[i], columns[j]);
          };
          check_element(verdict, dtype_, element, static_cast<double>(k_ + 8), std::abs(alpha_),
                        place);
          norm.add(element, static_cast<T>(alpha_) * plain.sum + static_cast<T>(old), place);
        }
      }
    });
  }

  /// The rows where `C v` is furthest from `A (B v)`, for a vector `v` of random signs. A fault
  /// anywhere in the result brings its row here, and the row's elements are then judged.
  [[nodiscard]] Positions suspect_rows() const {
    const Array signs({DType::f64, {n_, 1}});
    Random random(n_);
    for (double& sign : signs.values<double>()) sign = random.below(2) == 0 ? 1 : -1;
    const Device reference("reference");
    const Array expected = gemm(reference, of_.before, signs);
    gemm(reference, of_.a, gemm(reference, of_.b_transposed.transposed(), signs), expected,
         {.alpha = alpha_, .beta = beta_});
    const Array found = gemm(reference, of_.got, signs);

    std::vector<double> distance(m_);
    for (std::int64_t row = 0; row < m_; ++row) {
      const double* values = of_.a.as<double>() + row * k_;
      const double size = std::sqrt(std::inner_product(values, values + k_, values, 0.0));
      const double want = expected.as<double>()[row];
      const double gap = std::abs(found.as<double>()[row] - want);
      const double relative = gap == 0 || !std::isfinite(want) ? 0 : gap / size;
      distance[row] = std::isnan(relative) ? HUGE_VAL : relative;
    }
    Positions rows = sample_positions(m_, m_);
    std::ranges::stable_sort(rows, std::greater{}, [&](std::int64_t row) { return distance[row]; });
    rows.resize(std::min(m_, kSuspectRows));
    return rows;
  }

  Matrices of_;
  DType dtype_;
  double alpha_;
  double beta_;
  std::string prefix_;
  std::int64_t m_;
  std::int64_t n_;
  std::int64_t k_;
};

ConstView matrix_at(const ConstView& stack, std::int64_t index) {
  return stack.rank() == 2 ? stack : stack.at(0, stack.shape[0] == 1 ? 0 : index);
}

}  // namespace

Verdict verify_gemm(const ConstView& a, const ConstView& b, const ConstView& c,
                    const GemmOptions& options, const std::optional<ConstView>& before) {
  require_result(c, gemm_result(a.spec(), b.spec()));
  const Array old = output_before(c, options.beta, before);
  const double operations = 2.0 * static_cast<double>(c.size()) * static_cast<double>(a.shape[-1]);
  const bool in_full = operations <= kFullVerificationOperations ||
                       std::min(c.shape[-1], c.shape[-2]) <= 2 * kSampledLines;
  Verdict verdict;
  NormRule norm(c.dtype);
  for (std::int64_t index = 0; index < (c.rank() == 3 ? c.shape[0] : 1); ++index) {
    const auto dense = [&](const ConstView& stack) {
      return convert(matrix_at(stack, index), DType::f64);
    };
    const ProductCheck product({dense(a), dense(b.transposed()), dense(c), dense(old)}, c.dtype,
                               options, c.rank() == 3 ? fmt::format("c[{}, ", index) : "c[");
    if (in_full) {
      product.check_all(verdict, norm);
    } else {
      product.check_sample(verdict, norm);
    }
  }
  norm.check(verdict);
  return verdict;
}

}  // namespace ferry
