#include <cmath>

#include "support.hpp"

namespace ferry::test {
namespace {

using testing::ElementsAre;
using Widths = std::vector<std::int64_t>;

FERRY_ON_ALL_DEVICES(Mlp);

void expect_right(const Queue& queue, const Model& model, const Array& x, std::int64_t offset = 0) {
  for (const std::string& variant : queue.device().variants("mlp")) {
    const MLP network(queue, model, variant);
    const Guarded y(queue, network.result_for(x.spec()), {.offset = offset});
    network.run(queue, Guarded(queue, x, {.offset = offset}), y);
    EXPECT_TRUE(passes(verify_mlp(model, x, y.checked())))
        << variant << ", " << to_string(model) << " on " << name_of(x.dtype) << to_string(x.shape);
  }
}

void expect_right_on_batches(const Queue& queue, const Model& model,
                             std::initializer_list<std::int64_t> batches) {
  for (const std::int64_t batch : batches) {
    expect_right(queue, model,
                 generate::random({model.check(), {batch, model.layers[0].inputs()}}, 2),
                 batch % 3);
  }
}

TEST_P(Mlp, GivesAKnownAnswer) {
  const Model model{
      {{array_of<float>({2, 2}, {1, -1, 2, 1}), array_of<float>({2}, {0, 1}), {Activation::relu}},
       {array_of<float>({1, 2}, {10, -1})}}};
  const Array y = MLP(queue(), model).run(queue(), array_of<float>({2, 2}, {3, 1, 1, 3}));
  EXPECT_EQ(y.shape, (Dims{2, 1}));
  EXPECT_THAT(values_of<float>(y), ElementsAre(12, -6));
}

TEST_P(Mlp, TakesAnyWidthsAndBatch) {
  for (const DType dtype : {DType::f32, DType::f64, DType::i32}) {
    for (const Widths& widths :
         {Widths{1, 1}, {3, 5, 2}, {64, 64, 64, 64}, {131, 257, 17, 128, 10}, Widths(20, 9)}) {
      expect_right_on_batches(queue(), generate::model(widths, dtype, 1),
                              {0, 1, 3, 7, 14, 65, 300});
    }
    expect_right_on_batches(queue(), generate::model(Widths{1100, 700, 33}, dtype, 1),
                            {1, 3, 4, 9});
  }
}

TEST_P(Mlp, TakesLargeBatches) {
  if (!is_fast()) GTEST_SKIP() << "too slow here";
  for (const Widths& widths :
       {Widths{784, 256, 128, 10}, {64, 64, 64, 64, 64}, {33, 100, 7, 129, 3}, {300, 1300, 600}}) {
    expect_right_on_batches(queue(), generate::model(widths, DType::f32, 1), {20001, 3002});
  }
}

TEST_P(Mlp, AppliesEveryActivation) {
  for (const char* name : {"none", "relu", "leaky_relu:0.3", "sigmoid", "tanh", "softmax"}) {
    SCOPED_TRACE(name);
    for (const DType dtype : {DType::f32, DType::f64}) {
      Model model = generate::model(Widths{37, 70, 11}, dtype, 1);
      model.set_activations(Activation::parse(name), Activation::parse(name));
      expect_right_on_batches(queue(), model, {1, 10, 1100});
      Model wide = generate::model(Widths{900, 700, 5}, dtype, 1);
      wide.set_activations(Activation::parse(name), Activation::parse(name));
      expect_right_on_batches(queue(), wide, {2});
    }
  }
}

TEST_P(Mlp, SpreadsInfinitiesAndSaturatesAsThePlainLoop) {
  for (const char* name : {"relu", "leaky_relu", "sigmoid", "tanh", "softmax"}) {
    SCOPED_TRACE(name);
    for (const Widths& widths : {Widths{6, 9}, {6, 9, 4}}) {
      Model model = generate::model(widths, DType::f32, 1);
      model.set_activations(Activation::parse(name), Activation::parse(name));
      for (const std::int64_t batch : {4, 1100}) {
        const Array x = generate::random({DType::f32, {batch, 6}}, 2);
        x.as<float>()[1] = kInfinity;
        x.as<float>()[8] = kNan;
        x.as<float>()[15] = 3000;
        expect_right(queue(), model, x);
      }
    }
  }
}

TEST_P(Mlp, KeepsSmallInputsBesideHugeOnes) {
  for (const float huge : {1e6F, 1e12F, 1e30F}) {
    const Model model = generate::model(Widths{40, 50, 3}, DType::f32, 1);
    const Array x = generate::random({DType::f32, {1100, 40}}, 2);
    for (std::int64_t row = 0; row < 1100; row += 3) x.as<float>()[row * 40] *= huge;
    for (const float factor : {1 / huge, 0.0F}) {
      for (std::int64_t unit = 0; unit < 50; ++unit) {
        model.layers[0].weights.as<float>()[unit * 40] *= factor;
      }
      expect_right(queue(), model, x);
    }
  }
}

TEST_P(Mlp, PacksIntegerWeightsWithoutLoss) {
  for (const auto [low, high, spacing] : {std::array{-128, 127, 1},
                                          {-128, 128, 1},
                                          {-32768, 32767, 1},
                                          {-32769, 5, 1},
                                          {INT32_MIN, 9, 70}}) {
    const Model model = generate::model(Widths{2100, 310, 21}, DType::i32, 1);
    for (const Layer& layer : model.layers) {
      for (int i = 0; std::int32_t& weight : layer.weights.values<std::int32_t>()) {
        const std::int32_t value = weight % 3 == 0 ? low : high - (weight & 3);
        weight = i++ % spacing == 0 ? value : 0;
      }
    }
    expect_right_on_batches(queue(), model, {1, 3, 10});
  }
}

TEST_P(Mlp, RunsPrimsNetwork) {
  expect_right(queue(), generate::prim_model(333, 200), generate::prim_input(200));
  Model dense = generate::model(Widths{30, 45, 8}, DType::f32, 1);
  dense.layers[1].weights = generate::random({DType::f32, {8, 30}}, 3);
  dense.takes_leading_outputs = true;
  dense.layers[0].bias = filled({45}, 0.0F);
  dense.layers[0].bias->as<float>()[31] = kInfinity;
  expect_right_on_batches(queue(), dense, {1, 1100});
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
