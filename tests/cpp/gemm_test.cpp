#include <cmath>

#include "properties.hpp"

namespace ferry::test {
namespace {

using testing::ElementsAre;

FERRY_ON_ALL_DEVICES(Gemm);

Array random_matrix(std::int64_t rows, std::int64_t cols, std::uint64_t seed,
                    DType dtype = DType::f32) {
  return generate::random({dtype, {rows, cols}}, seed);
}

float& at(const Array& matrix, std::int64_t row, std::int64_t col) {
  return matrix.as<float>()[row * matrix.shape[1] + col];
}

struct Placements {
  Placement a = {};
  Placement b = {};
  Placement c = {};
};

/// Runs every variant, verifies each, and hands its result to `inspect`.
bool all_variants_pass(const Queue& queue, const Array& a, const Array& b, GemmOptions options = {},
                       const Placements& placed = {},
                       const std::function<void(const Array&)>& inspect = {}) {
  const Spec result = gemm_result(a.spec(), b.spec());
  const Array before = generate::random(result, 9);
  bool passed = true;
  for (const std::string& variant : queue.device().variants("gemm")) {
    SCOPED_TRACE(variant + " " + to_string(a.shape) + " x " + to_string(b.shape));
    options.variant = variant;
    const Guarded c =
        options.beta == 0 ? Guarded(queue, result, placed.c) : Guarded(queue, before, placed.c);
    gemm(queue, Guarded(queue, a, placed.a), Guarded(queue, b, placed.b), c, options);
    const Array got = c.checked();
    const Verdict verdict = verify_gemm(a, b, got, options, before);
    EXPECT_TRUE(passes(verdict));
    passed = passed && verdict.passed();
    if (inspect) inspect(got);
  }
  return passed;
}

TEST_P(Gemm, GivesAKnownAnswer) {
  const Array c = gemm(queue(), array_of<float>({2, 3}, {1, 2, 3, 4, 5, 6}),
                       array_of<float>({3, 2}, {7, 8, 9, 10, 11, 12}));
  EXPECT_THAT(values_of<float>(c), ElementsAre(58, 64, 139, 154));
}

TEST_P(Gemm, TakesRandomShapesOptionsAndLayouts) {
  const auto property = [&] {
    const auto side = rc::gen::element(0, 1, 2, 5, 7, 16, 17, 33, 64, 67, 129, 200);
    const std::int64_t k = *rc::gen::element(0, 1, 3, 31, 32, 100, 129, 260, 530);
    const DType dtype = *rc::gen::element(DType::f32, DType::f32, DType::f64);
    const Array a = random_matrix(*side, k, 1, dtype);
    const Array b = random_matrix(k, *side, 2, dtype);
    const GemmOptions options{*rc::gen::element(1.0, -0.75), *rc::gen::element(0.0, 1.0, 2.5)};
    RC_ASSERT(
        all_variants_pass(queue(), a, b, options, {*placements(), *placements(), *placements()}));
  };
  EXPECT_TRUE(holds(property));
}

TEST_P(Gemm, TakesSkinnyProductsInEveryLayout) {
  for (const DType dtype : {DType::f32, DType::f64}) {
    for (const auto& [m, n, k] : {std::array{1, 4200, 70},
                                  {1, 3500, 516},
                                  {3502, 1, 520},
                                  {13, 70, 8300},
                                  {333, 3, 1100},
                                  {1, 1, 9000}}) {
      for (const bool turned : {false, true}) {
        all_variants_pass(queue(), random_matrix(m, k, 1, dtype), random_matrix(k, n, 2, dtype),
                          {2, -1}, {{k % 4, 0, turned}, {k % 4, 0, turned}, {}});
      }
    }
  }
}

TEST_P(Gemm, TakesLargeOddProducts) {
  if (!is_fast()) GTEST_SKIP() << "too slow here";
  all_variants_pass(queue(), random_matrix(29, 1001, 1), random_matrix(1001, 2203, 2));
  all_variants_pass(queue(), random_matrix(2700, 391, 1), random_matrix(391, 2561, 2), {0.5, 2},
                    {{0, 0, true}, {}, {1, 0, false}});
  all_variants_pass(queue(), random_matrix(2561, 77, 1, DType::f64),
                    random_matrix(77, 2700, 2, DType::f64));
}

TEST_P(Gemm, TakesStacksAndSharesASingleMatrix) {
  const Array stack = generate::random({DType::f32, {5, 33, 140}}, 1);
  all_variants_pass(queue(), stack, generate::random({DType::f32, {5, 140, 19}}, 2), {1, 1},
                    {{}, {0, 1, true}, {}});
  all_variants_pass(queue(), stack, random_matrix(140, 70, 3));
  all_variants_pass(queue(), generate::random({DType::f64, {1, 4, 33}}, 4), stack);
}

TEST_P(Gemm, TakesStridesOfAnySign) {
  const Array a = upload(queue(), random_matrix(40, 300, 1));
  const View reversed(a.as<float>() + a.size() - 1, DType::f32, {40, 150}, {-300, -2}, a.device);
  const View repeated(a.data, DType::f32, {150, 70}, {2, 0}, a.device);
  for (const std::string& variant : variants("gemm")) {
    const Guarded c(queue(), Spec{DType::f32, {40, 70}});
    gemm(queue(), reversed, repeated, c, {.variant = variant});
    EXPECT_TRUE(
        passes(verify_gemm(download(queue(), reversed), download(queue(), repeated), c.checked())));
  }
}

TEST_P(Gemm, IsAsAccurateAsFloat32Allows) {
  for (const bool same_sign : {false, true}) {
    for (const auto& [side, k] : {std::pair{130, 1024}, {20, is_fast() ? 1'000'000 : 5000}}) {
      const Array a = random_matrix(side, k, 1);
      const Array b = random_matrix(k, side, 2);
      for (const Array& matrix : {a, b}) {
        for (float& value : matrix.values<float>()) value = same_sign ? std::abs(value) : value;
      }
      const Array exact = gemm(Device("reference"), convert(a, DType::f64),
                               convert(b.transposed(), DType::f64).transposed());
      for (const std::string& variant : variants("gemm")) {
        const Array c({DType::f32, exact.shape});
        gemm(queue(), a, b, c, {.variant = variant});
        // A plain loop errs by about 0.15 * sqrt(K) * eps.
        EXPECT_LT(relative_error(c, exact), 0.2 * std::sqrt(k) * 0x1p-23)
            << variant << " at K = " << k;
      }
    }
  }
}

TEST_P(Gemm, KeepsPermutationsAndSmallIntegersExact) {
  constexpr std::int64_t kSide = 200;
  const Array values = random_matrix(kSide, kSide, 1);
  at(values, 3, 4) = 1e-30F;
  const Array permutation = filled({kSide, kSide}, 0.0F);
  const Array permuted({DType::f32, {kSide, kSide}});
  for (std::int64_t row = 0; row < kSide; ++row) {
    at(permutation, row, row * 7 % kSide) = 1;
    copy(queue(), values.at(0, row * 7 % kSide), permuted.at(0, row));
  }
  all_variants_pass(queue(), permutation, values, {}, {},
                    [&](const Array& c) { EXPECT_TRUE(same_bits(c, permuted)); });
  all_variants_pass(queue(), Array(values, values.transposed()),
                    Array(permutation, permutation.transposed()), {}, {},
                    [&](const Array& c) { EXPECT_TRUE(same_bits(c, permuted.transposed())); });

  const Array large = random_matrix(70, kSide, 2);
  const Array small = random_matrix(kSide, 70, 3);
  for (float& value : large.values<float>()) value = std::round(value * 2048);
  for (float& value : small.values<float>()) value = std::round(value * 40);
  const Array exact = gemm(Device("reference"), large, small);
  all_variants_pass(queue(), large, small, {}, {},
                    [&](const Array& c) { EXPECT_EQ(relative_error(c, exact), 0); });
}

TEST_P(Gemm, IsRightAtTheEndsOfTheRange) {
  using Change = std::function<void(const Array& a, const Array& b)>;
  const auto scale_row = [](const Array& matrix, std::int64_t row, double factor) {
    for (std::int64_t col = 0; col < matrix.shape[1]; ++col) {
      at(matrix, row, col) = static_cast<float>(at(matrix, row, col) * factor);
    }
  };
  const auto huge_meets_zero = [&](float huge, std::int64_t rows) -> Change {
    return [=](const Array& a, const Array& b) {
      for (std::int64_t row = 0; row < rows; ++row) at(a, row, 5) = huge;
      scale_row(b, 5, 0);
    };
  };
  const auto scale_both = [&](double of_a, double of_b) -> Change {
    return [=](const Array& a, const Array& b) {
      for (std::int64_t row = 0; row < a.shape[0]; ++row) scale_row(a, row, of_a);
      for (std::int64_t row = 0; row < b.shape[0]; ++row) scale_row(b, row, of_b);
    };
  };
  const std::vector<Change> changes{huge_meets_zero(1e30F, 1),
                                    huge_meets_zero(1e9F, 150),
                                    huge_meets_zero(1e6F, 150),
                                    scale_both(1e-40, 1e30),
                                    scale_both(1e-19, 1e-19),
                                    scale_both(1e-22, 1e-22),
                                    scale_both(1e37, 1e-3),
                                    scale_both(1e30, 1e30),
                                    [&](const Array& a, const Array&) {
                                      for (int row = 0; row < 150; ++row) {
                                        scale_row(a, row, std::pow(10, row * 0.4 - 30));
                                      }
                                    },
                                    [&](const Array& a, const Array& b) {
                                      // The second half of every sum cancels the first.
                                      for (int i = 0; i < 150 * 150; ++i) {
                                        at(a, i / 150, 150 + i % 150) = -at(a, i / 150, i % 150);
                                      }
                                      copy(queue(), b.slice(0, 0, 150), b.slice(0, 150, 150));
                                    },
                                    [](const Array& a, const Array& b) {
                                      at(a, 1, 2) = kInfinity;
                                      at(b, 2, 3) = 0;
                                      at(b, 299, 135) = kNan;
                                      at(a, 149, 0) = -kInfinity;
                                    }};
  for (std::size_t i = 0; i < changes.size(); ++i) {
    SCOPED_TRACE(i);
    const Array a = random_matrix(150, 300, 1);
    const Array b = random_matrix(300, 140, 2);
    changes[i](a, b);
    all_variants_pass(queue(), a, b, {1, static_cast<double>(i % 2 == 0 && i > 7)});
  }
}

TEST_P(Gemm, RepeatsBitForBitAndMayWriteOverItsInput) {
  const Array a = random_matrix(260, 260, 1);
  const Array first = gemm(queue(), a, a);
  const Guarded both(queue(), a);
  gemm(queue(), both, both, both);
  EXPECT_TRUE(same_bits(both.checked(), first));
}

TEST(GemmArguments, AreChecked) {
  const Device cpu("cpu");
  const Array a = random_matrix(2, 3, 1);
  EXPECT_THAT([&] { gemm(cpu, a, a); }, refuses("got shapes (2, 3) and (2, 3)"));
  EXPECT_THAT([&] { gemm(cpu, a, a.transposed(), a); },
              refuses("an output of shape (2, 2), got (2, 3)"));
  EXPECT_THAT([&] { gemm(cpu, a, a.transposed(), random_matrix(2, 2, 1, DType::f64)); },
              refuses<TypeError>("float32, got float64"));
  EXPECT_THAT([&] { gemm(cpu, a, a.transposed(), View(a.data, a.dtype, {2, 2}, {0, 1})); },
              refuses("overlap"));
  EXPECT_THAT([&] { gemm(cpu, a, a, a, {.variant = "magic"}); }, refuses("no variant 'magic'"));
}

}  // namespace
}  // namespace ferry::test
