#include <cmath>

#include "support.hpp"
#include "workloads/random.hpp"

namespace ferry::test {
namespace {

using testing::ElementsAre;
using Widths = std::vector<std::int64_t>;

FERRY_ON_ALL_DEVICES(Mlp);

TEST_P(Mlp, GivesAKnownAnswer) {
  const Model model{
      {{array_of<float>({2, 2}, {1, -1, 2, 1}), array_of<float>({2}, {0, 1}), {Activation::relu}},
       {array_of<float>({1, 2}, {10, -1})}}};
  const Array y = MLP(queue(), model).run(queue(), array_of<float>({2, 2}, {3, 1, 1, 3}));
  EXPECT_EQ(y.shape, (Dims{2, 1}));
  EXPECT_THAT(values_of<float>(y), ElementsAre(12, -6));
}

TEST_P(Mlp, PromotesToAWiderInputAndFlattensSamples) {
  const Model model = generate::model(Widths{12, 5}, DType::f32, 1);
  const MLP network(queue(), model);
  const Array x = generate::random({DType::f64, {7, 1, 3, 4}}, 2);
  const Array y = network.run(queue(), x);
  EXPECT_EQ(y.dtype, DType::f64);
  EXPECT_EQ(y.shape, (Dims{7, 5}));
  EXPECT_TRUE(passes(verify_mlp(model, x, y)));
  EXPECT_EQ(network.result_for({DType::u8, {12}}).shape, Dims{5});
}

TEST_P(Mlp, RunsNarrowLayersOnLargeBatches) {
  if (queue().device().name() != "cpu") GTEST_SKIP();
  for (const DType dtype : {DType::f32, DType::f64, DType::i32}) {
    Model model = generate::model(Widths{6, 3, 75, 2, 21, 37, 1, 9}, dtype, 1);
    if (dtype == DType::f64) model.set_activations({Activation::tanh}, {Activation::sigmoid});
    const Array x = generate::random({dtype, {1013, 6}}, 2);
    const Guarded y(queue(), Spec{dtype, {1013, 9}});
    MLP(queue(), model).run(queue(), x, y);
    EXPECT_TRUE(passes(verify_mlp(model, x, y.checked())));
  }
}

/// A GPU picks its kernels by the widths and the batch.
TEST_P(Mlp, IsRightOnDrawnShapes) {
  if (!queue().device().name().starts_with("cuda")) GTEST_SKIP();
  Random random(6);
  const auto around = [&](double middle, double factor) {
    return std::llround(middle * std::pow(factor, random.next<double>()));
  };
  for (int round = 0; round < 150; ++round) {
    Widths widths(2 + round % 3);
    for (std::int64_t& width : widths) width = around(40, 8);
    const std::int64_t batch = round % 2 == 0 ? around(8, 8) : around(10'000, 4);
    const Model model = generate::model(widths, DType::f32, random.bits());
    const Array x = generate::random({DType::f32, {batch, widths.front()}}, random.bits());
    const Guarded y(queue(), Spec{DType::f32, {batch, widths.back()}});
    MLP(queue(), model).run(queue(), upload(queue(), x), y);
    ASSERT_TRUE(passes(verify_mlp(model, x, y.checked())))
        << to_string(model) << ", batch " << batch;
  }
}

TEST(MlpArguments, AreChecked) {
  const Device cpu("cpu");
  Model model = generate::model(Widths{4, 3, 2}, DType::i32, 1);
  EXPECT_THAT([&] { return MLP(cpu, model).result_for({DType::i32, {2, 5}}); },
              refuses("(batch, 4), got (2, 5)"));
  EXPECT_THAT([&] { return MLP(cpu, model).result_for({DType::i64, {4}}); },
              refuses<TypeError>("fit int32"));
  model.set_activations({Activation::tanh}, {});
  EXPECT_THAT([&] { MLP(cpu, model); }, refuses("relu and none, got tanh"));
  model.layers.push_back(model.layers[0]);
  EXPECT_THAT([&] { MLP(cpu, model); }, refuses("layer 2 takes 4 inputs"));
  EXPECT_THAT([] { generate::prim_model(3, 4); }, refuses("only 3 rows"));
  EXPECT_THAT([] { Activation::parse("gelu"); }, refuses("unknown activation 'gelu'"));
}

}  // namespace
}  // namespace ferry::test
