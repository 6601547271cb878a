#include <cmath>

#include "support.hpp"
#include "workloads/random.hpp"

namespace ferry::test {
namespace {

using testing::ElementsAre;

FERRY_ON_ALL_DEVICES(Gemm);

Array random_matrix(std::int64_t rows, std::int64_t cols, std::uint64_t seed,
                    DType dtype = DType::f32) {
  return generate::random({dtype, {rows, cols}}, seed);
}

TEST_P(Gemm, GivesAKnownAnswer) {
  const Array c = gemm(queue(), array_of<float>({2, 3}, {1, 2, 3, 4, 5, 6}),
                       array_of<float>({3, 2}, {7, 8, 9, 10, 11, 12}));
  EXPECT_THAT(values_of<float>(c), ElementsAre(58, 64, 139, 154));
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

TEST_P(Gemm, KeepsAnInfinityToItsOwnShortRow) {
  for (const std::int64_t n : {1, 3}) {
    // The gaps between the rows are infinite too.
    const Array wide = random_matrix(500, 4, 1);
    for (std::int64_t row = 0; row < 500; ++row) wide.as<float>()[4 * row + 3] = INFINITY;
    wide.as<float>()[4 * 77 + 1] = INFINITY;
    const Array c = gemm(queue(), wide.slice(1, 0, 3), random_matrix(3, n, 2));
    for (std::int64_t i = 0; i < c.size(); ++i) {
      ASSERT_EQ(std::isfinite(c.as<float>()[i]), i / n != 77) << i;
    }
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

/// A GPU picks among many tiles, and cuts of K, by the shape. Whole numbers make every sum exact.
TEST_P(Gemm, IsExactOnDrawnShapesOfMiddleSize) {
  if (!queue().device().name().starts_with("cuda")) GTEST_SKIP();
  Random random(5);
  const auto length = [&] {
    return static_cast<std::int64_t>(150 * std::pow(9, random.next<double>()));
  };
  for (int round = 0; round < 400; ++round) {
    const DType dtype = round % 3 == 0 ? DType::f32 : DType::f64;
    const auto whole = [&](std::int64_t rows, std::int64_t cols, bool by_columns) {
      const Array bytes = generate::random({DType::u8, {rows, cols}}, random.bits());
      const View as_signed(bytes.data, DType::i8, bytes.shape, bytes.strides);
      const Array dense = convert(by_columns ? as_signed.transposed() : as_signed, dtype);
      return Array(dense, by_columns ? dense.transposed() : View(dense));
    };
    const std::int64_t multiple = round % 5 < 2 ? 4 : 1;
    const Dims sizes{length() / multiple * multiple, length() / multiple * multiple,
                     length() / multiple * multiple};
    const Array a = whole(sizes[0], sizes[2], round % 2 == 1);
    const Array b = whole(sizes[2], sizes[1], round % 4 >= 2);
    const Guarded c(queue(), Spec{dtype, {sizes[0], sizes[1]}});
    gemm(queue(), a, b, c);
    ASSERT_TRUE(same_bits(c.checked(), gemm(Device("cpu"), a, b)))
        << to_string(sizes) << " in round " << round;
  }
}

/// Vectors, few rows, short sums and stacks of them each have kernels of their own, in a form for
/// aligned arrays and one for any.
TEST_P(Gemm, IsRightOnDrawnThinShapesAndStacks) {
  if (!is_fast()) GTEST_SKIP();
  Random random(6);
  const auto one_in = [&](unsigned count) { return random.bits() % count == 0; };
  const int rounds = queue().device().name() == "cpu" ? 150 : 1200;
  for (int round = 0; round < rounds;) {
    const std::int64_t multiple = one_in(2) ? 4 : 1;
    const auto length = [&] {
      const double most = std::array{1, 13, 13, 300, 5000, 200'000}[random.bits() % 6];
      const auto drawn =
          static_cast<std::int64_t>(std::pow(most, std::sqrt(std::abs(random.next<double>()))));
      return drawn < 13 ? drawn : drawn / multiple * multiple;
    };
    const auto [count, m, n, k] =
        std::array{one_in(2) ? 1 : length(), length(), length(), length()};
    const double work = static_cast<double>(count * m) * static_cast<double>(n * k);
    if (work > 6e6 || count * (m * k + k * n + m * n) > 1'500'000) continue;
    const DType dtype = ++round % 3 == 0 ? DType::f64 : DType::f32;
    const auto stack = [&](std::int64_t rows, std::int64_t cols, std::int64_t matrices) {
      const bool by_columns = one_in(3);
      const Dims shape{matrices, by_columns ? cols : rows, by_columns ? rows : cols};
      const Array dense = generate::random({dtype, shape}, random.bits());
      return Array(dense, by_columns ? dense.transposed() : View(dense));
    };
    const Array a = stack(m, k, count);
    const Array b = stack(k, n, one_in(4) ? 1 : count);
    const Array before = generate::random({dtype, {count, m, n}}, random.bits());
    const GemmOptions options = one_in(3) ? GemmOptions{2, -1} : GemmOptions{};
    const Guarded c(queue(), before);
    gemm(queue(), a, b, c, options);
    ASSERT_TRUE(passes(verify_gemm(a, b, c.checked(), options, before)))
        << to_string(Dims{count, m, n, k}) << " in round " << round;
  }
}

TEST_P(Gemm, MultipliesAStackWithGapsByOneMatrix) {
  const Array b = random_matrix(6, 5, 2);
  for (const std::int64_t rows : {1, 3, 4}) {
    const Array a = upload(queue(), generate::random({DType::f32, {7, 4, 6}}, 1));
    const Array before = generate::random({DType::f32, {7, 4, 5}}, 3);
    const Array c = upload(queue(), before);
    gemm(queue(), a.slice(1, 0, rows), b, c.slice(1, 0, rows));
    const Array got = download(queue(), c);
    EXPECT_TRUE(
        passes(verify_gemm(download(queue(), a.slice(1, 0, rows)), b, got.slice(1, 0, rows))));
    EXPECT_TRUE(same_bits(convert(got.slice(1, rows, 4 - rows), DType::f32),
                          convert(before.slice(1, rows, 4 - rows), DType::f32)));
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
