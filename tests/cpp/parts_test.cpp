// Host arrays that travel in parts. Most are larger than the mock device's whole memory.

#include "mock_device.hpp"

namespace ferry::test {
namespace {

FERRY_ON_SEPARATE_DEVICES(Parts);

Array random_bytes(const Dims& shape) { return generate::random({DType::u8, shape}, 1); }

Array dim_image(const Dims& shape) {
  Array image = random_bytes(shape);
  for (std::uint8_t& pixel : image.values<std::uint8_t>()) pixel /= 4;
  return image;
}

Array floats(const Dims& shape, std::uint64_t seed) {
  return generate::random({DType::f32, shape}, seed);
}

Queue cpu() { return Device("cpu"); }

TEST_P(Parts, CopyAnyLength) {
  for (const std::int64_t size : {128 << 10, 4 << 20, (4 << 20) + 1, 7'654'321}) {
    const Array bytes = random_bytes({size});
    const Guarded back(cpu(), bytes.spec(), {.offset = 3});
    copy(queue(), Guarded(queue(), bytes, {.offset = 1}), back);
    EXPECT_TRUE(same_bits(back.checked(), bytes)) << size;
  }
}

TEST_P(Parts, CopyAnyLayoutAndType) {
  const std::array<Placement, 3> placements{{{}, {.row_gap = 5}, {.by_columns = true}}};
  for (const Dims& shape : {Dims{20'001, 13}, {1, 70'000}, {3, 301, 203}}) {
    const Array bytes = random_bytes(shape);
    for (const Placement& here : placements) {
      for (const Placement& placed : placements) {
        const Guarded there(queue(), Spec{DType::f32, shape}, placed);
        const Guarded back(cpu(), bytes.spec(), here);
        copy(queue(), Guarded(cpu(), bytes, here), there);
        copy(queue(), there, back);
        EXPECT_TRUE(same_bits(there.checked(), convert(bytes, DType::f32))) << to_string(shape);
        EXPECT_TRUE(same_bits(back.checked(), bytes)) << to_string(shape);
      }
    }
  }
}

TEST_P(Parts, CopyARowLongerThanAPinnedBlock) {
  const Array bytes = random_bytes({1, 4'200'000, 2});
  const View every_other = bytes.at(2, 1);
  EXPECT_TRUE(
      same_bits(download(queue(), upload(queue(), every_other)), convert(every_other, DType::u8)));
}

TEST_P(Parts, OfImagesJoinWithoutSeams) {
  for (const Anchor anchor : {Anchor::center, Anchor::corner}) {
    for (const Dims& shape : {Dims{3001, 3003}, {3, 1100, 999}, {3000, 28, 28}, {7, 150'000}}) {
      const Array image = dim_image(shape);
      const Guarded edges(cpu(), image.spec(), {.row_gap = anchor == Anchor::corner ? 3 : 0});
      sobel(queue(), image, edges, {1, anchor});
      EXPECT_TRUE(same_bits(edges.checked(), sobel(cpu(), image, {1, anchor}))) << to_string(shape);
    }
  }
}

TEST_P(Parts, GoToAndFromArraysOnTheDevice) {
  const Array image = dim_image({1500, 1001});
  const Array there(queue(), image.spec());
  const Array back(image.spec());
  sobel(queue(), image, there);
  sobel(queue(), there, back);
  EXPECT_TRUE(same_bits(back, sobel(cpu(), sobel(cpu(), image))));
}

TEST_P(Parts, MayOverwriteTheirInput) {
  const Array image = dim_image({1500, 1001});
  const Array edges = sobel(cpu(), image);
  sobel(queue(), image, image);
  EXPECT_TRUE(same_bits(image, edges));

  const Array a = floats({600, 600}, 1);
  const Array square = gemm(queue(), a, a);
  gemm(queue(), a, a, a);
  EXPECT_TRUE(same_bits(a, square));
}

TEST_P(Parts, GiveTheChecksumOfTheWhole) {
  const Array data = floats({1, 2003, 1201}, 1);
  for (const Algorithm algorithm : {Algorithm::sum32, Algorithm::crc32}) {
    for (const View& view : {View(data), data.slice(2, 1, 1000), data.transposed()}) {
      EXPECT_EQ(checksum(queue(), view, algorithm), checksum(cpu(), view, algorithm));
    }
    const Guarded result(queue(), Spec{DType::u32, {1}});
    checksum(queue(), data, result, algorithm);
    EXPECT_EQ(*result.checked().as<std::uint32_t>(), checksum(cpu(), data, algorithm));
  }
}

TEST_P(Parts, MultiplyWhicheverOperandIsLarge) {
  const std::vector<std::pair<Dims, Dims>> cases{
      {{70'001, 33}, {33, 5}},        {{3, 31}, {31, 80'001}},
      {{3, 300'001}, {300'001, 9}},   {{1500, 2}, {2, 1501}},
      {{900, 40, 33}, {900, 33, 20}}, {{900, 40, 70}, {70, 3}},
      {{20, 33}, {2, 33, 40'000}},    {{600, 0}, {0, 601}}};
  for (const auto& [of_a, of_b] : cases) {
    for (const bool by_columns : {false, true}) {
      const Array a = floats(of_a, 1);
      const Array b = floats(of_b, 2);
      const Array before = generate::random(gemm_result(a.spec(), b.spec()), 3);
      const Guarded c(cpu(), before, {.by_columns = by_columns});
      const GemmOptions options{0.5, by_columns ? 0.0 : 2.0};
      gemm(queue(), Guarded(cpu(), a, {.by_columns = by_columns}), b, c, options);
      EXPECT_TRUE(passes(verify_gemm(a, b, c.checked(), options, before)))
          << to_string(of_a) << to_string(of_b) << by_columns;
    }
  }
}

TEST_P(Parts, OfABatchPassThroughANetwork) {
  const Model model{{{floats({8, 60}, 1), {}, {Activation::relu}}, {floats({3, 8}, 2)}}};
  const MLP network(queue(), model);
  const Array x = floats({2, 20'001, 61}, 3);
  for (const View& samples :
       {x.reshaped({x.size()}).slice(0, 0, 60 * 40'001).reshaped({1, 40'001, 60}),
        x.reshaped({6667, 6, 61}).slice(2, 1, 60)}) {
    const Array y = network.run(queue(), samples);
    EXPECT_TRUE(passes(verify_mlp(model, samples, y)));
    EXPECT_TRUE(same_bits(network.run(queue(), samples), y));
  }
}

TEST_P(Parts, TakeSomeRightHandSides) {
  const Csr matrix = generate::power_law(9001, DType::f32, 1);
  const SparseMatrix planned(queue(), matrix);
  // Past the length at which a GPU's calls are cut.
  const Array x = floats({9001, GetParam() == "mock" ? 301 : 701}, 2);
  for (const bool by_columns : {false, true}) {
    const Guarded y(cpu(), x, {.by_columns = by_columns});
    const SpmvOptions options{0.5, 2, by_columns};
    planned.multiply(queue(), y, y, options);
    EXPECT_TRUE(passes(verify_spmv(matrix, x, y.checked(), options, x))) << by_columns;
  }
}

TEST_P(Parts, ShareTheTimeThatPassed) {
  const Array a = floats({60'001, 128}, 1);
  const Array b = floats({128, 100}, 2);
  const Array c(gemm_result(a.spec(), b.spec()));
  Timeline phases;
  Timeline whole;
  whole.measure(Phase::kernel, [&] { gemm(queue().timed(phases), a, b, c); });
  for (const Phase phase : {Phase::upload, Phase::kernel, Phase::download}) {
    EXPECT_GT(phases.seconds(phase), 0) << name_of(phase);
  }
  EXPECT_LE(phases.total(), whole.total());
  EXPECT_TRUE(same_bits(c, gemm(queue(), a, b)));
}

TEST_P(Parts, RefuseAWrongOutputAsAWhole) {
  const Array image = random_bytes({2000, 1000});
  EXPECT_THAT([&] { sobel(queue(), image, Array({DType::u8, {2001, 1000}})); },
              refuses("shape (2000, 1000), got (2001, 1000)"));
}

TEST_P(Parts, StopAtAnInterrupt) {
  const Array bytes = random_bytes({8'000'000});
  set_threads(1);  // Otherwise the other lanes may have finished before this thread asks.
  set_interrupt_poll([] { throw std::range_error("stopped"); });
  EXPECT_THROW(checksum(queue(), bytes), std::range_error);
  set_interrupt_poll(nullptr);
  set_threads(0);
  EXPECT_EQ(checksum(queue(), bytes), checksum(cpu(), bytes));
}

TEST(Transfers, MoveEachByteOnceThroughPinnedMemory) {
  const Array a = floats({8192, 256}, 1);
  const Array b = floats({256, 256}, 2);
  mock::traffic.uploaded = mock::traffic.downloaded = mock::traffic.unpinned = 0;
  const Array c = gemm(mock::device(), a, b);
  EXPECT_EQ(mock::traffic.uploaded, a.bytes() + b.bytes());
  EXPECT_EQ(mock::traffic.downloaded, c.bytes());
  EXPECT_LT(mock::traffic.unpinned, 256 << 10);
}

}  // namespace
}  // namespace ferry::test
