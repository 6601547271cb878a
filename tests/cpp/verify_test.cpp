// Verification is only worth what it catches, so each test plants a fault in a right answer.

#include <bit>

#include "support.hpp"

namespace ferry::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

Array rounded_to_tf32(const Array& values) {
  Array rounded = convert(values, DType::f32);
  for (float& value : rounded.values<float>()) {
    value = std::bit_cast<float>((std::bit_cast<std::uint32_t>(value) + 0x1000) & ~0x1fffU);
  }
  return rounded;
}

class VerifyGemm : public testing::TestWithParam<std::array<std::int64_t, 2>> {
 protected:
  const std::int64_t side = GetParam()[0];
  const Device cpu{"cpu"};
  const Array a = generate::random({DType::f32, {side, GetParam()[1]}}, 1);
  const Array b = generate::random({DType::f32, {GetParam()[1], side}}, 2);
  const Array c = gemm(cpu, a, b);
};

INSTANTIATE_TEST_SUITE_P(FullAndSampled, VerifyGemm,
                         testing::Values(std::array<std::int64_t, 2>{90, 8},
                                         std::array<std::int64_t, 2>{40, 20000},
                                         std::array<std::int64_t, 2>{1000, 600}));

TEST_P(VerifyGemm, PassesARightAnswerAndSaysIfItSampled) {
  const Verdict verdict = verify_gemm(a, b, c);
  EXPECT_TRUE(passes(verdict));
  EXPECT_EQ(verdict.sampled, side == 1000);
  EXPECT_EQ(verdict.checked < c.size(), verdict.sampled);
}

TEST_P(VerifyGemm, CatchesTf32) {
  EXPECT_FALSE(verify_gemm(a, b, gemm(cpu, rounded_to_tf32(a), rounded_to_tf32(b))).passed());
}

TEST_P(VerifyGemm, CatchesADroppedTile) {
  copy(cpu, filled({4, 4}, 0.0F), c.slice(0, side / 2, 4).slice(1, side / 3, 4));
  EXPECT_FALSE(verify_gemm(a, b, c).passed());
}

TEST_P(VerifyGemm, CatchesOneWrongElementAnywhere) {
  float& element = c.as<float>()[27 * side + 31];
  for (const float wrong : {element + 1, kNan}) {
    element = wrong;
    EXPECT_THAT(verify_gemm(a, b, c).differences, Contains(HasSubstr("c[27, 31]")));
  }
}

TEST(VerifySpmv, CatchesZerosTf32AndASmallRowBesideLargeOnes) {
  const Device cpu("cpu");
  const Csr matrix = generate::stencil(6, DType::f32, 1);
  const Array x = generate::random({DType::f32, {matrix.cols()}}, 2);
  EXPECT_EQ(verify_spmv(matrix, x, filled({matrix.rows()}, 0.0F)).failures, matrix.rows());
  EXPECT_FALSE(
      verify_spmv(matrix, x, SparseMatrix(cpu, matrix).multiply(cpu, rounded_to_tf32(x))).passed());

  const Csr diagonal =
      Csr::from_rows({2, 2}, std::vector{0, 1, 2}, std::vector{0, 1}, std::vector{1e9F, 1e-9F});
  const Verdict verdict = verify_spmv(diagonal, std::vector{1.0F, 1.0F}, std::vector{1e9F, 0.0F});
  EXPECT_THAT(verdict.differences, testing::ElementsAre(HasSubstr("y[1] is 0")));
}

TEST(VerifyMlp, CatchesTf32ZerosAndOneWrongInteger) {
  const Device cpu("cpu");
  const std::vector<std::int64_t> widths{300, 100, 10};
  const Model model = generate::model(widths, DType::f32, 1);
  const Array x = generate::random({DType::f32, {20, 300}}, 2);
  EXPECT_FALSE(verify_mlp(model, x, MLP(cpu, model).run(cpu, rounded_to_tf32(x))).passed());
  EXPECT_FALSE(verify_mlp(model, x, filled({20, 10}, 0.0F)).passed());
  EXPECT_FALSE(verify_mlp(model, x, filled({20, 10}, kNan)).passed());

  const Model integers = generate::model(widths, DType::i32, 1);
  const Array counts = generate::random({DType::i32, {300}}, 2);
  const Array y = MLP(cpu, integers).run(cpu, counts);
  y.as<std::int32_t>()[4] ^= 1;
  EXPECT_EQ(verify_mlp(integers, counts, y).failures, 1);
}

TEST(VerifySobel, CatchesOneWrongPixel) {
  const Array image = generate::random({DType::u8, {30, 40}}, 1);
  for (const auto& [scale, change] : {std::pair{1.0, 1}, {0.1, 4}}) {
    const Array edges = sobel(Device("cpu"), image, {scale});
    edges.as<std::uint8_t>()[7 * 40 + 9] ^= change;
    EXPECT_THAT(verify_sobel(image, edges, {scale}).differences,
                testing::ElementsAre(HasSubstr("(7, 9)")));
  }
}

}  // namespace
}  // namespace ferry::test
