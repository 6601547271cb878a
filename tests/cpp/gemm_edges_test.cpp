// The CPU has many kernels, and each moves whole vectors wherever it can.

#include <sys/mman.h>
#include <unistd.h>

#include "runtime/arithmetic.hpp"
#include "support.hpp"
#include "workloads/random.hpp"

namespace ferry::test {
namespace {

FERRY_ON_ALL_DEVICES(GemmEdges);

/// A random stack that ends at a page that may not be read. Before each of its rows, or columns,
/// lie `gap` NaNs.
Array fenced(const Queue& queue, DType dtype, const Dims& shape, bool by_columns, int gap,
             int seed) {
  const Dims whole{shape[0], shape[by_columns ? 2 : 1], shape[by_columns ? 1 : 2] + gap};
  const Array values = generate::random({dtype, whole}, seed);
  with_float_type(dtype, [&]<class T>() {
    for (std::int64_t first = 0; first < values.size(); first += whole[2])
      std::fill_n(values.as<T>() + first, gap, kNan);
  });
  const std::int64_t page = getpagesize();
  const std::int64_t bytes = (values.bytes() / page + 2) * page;
  auto* start = static_cast<std::byte*>(
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  const std::shared_ptr<void> memory(start, [=](void*) { munmap(start, bytes); });
  EXPECT_EQ(mprotect(start + bytes - page, page, PROT_NONE), 0);
  const View view(start + bytes - page - values.bytes(), dtype, values.shape, values.strides);
  copy(queue, values, view);
  const View inner = view.slice(2, gap, whole[2] - gap);
  return {Buffer(memory), by_columns ? inner.transposed() : inner};
}

struct Ragged {
  /// M, N and K.
  Dims sizes;
  DType dtype = DType::f32;
  /// Its two bits say whether A and B lie by columns.
  int layout = 0;
  int beta = 0;
  /// Elements between the output's rows, which must survive.
  int output_gap = 1;
  int input_gap = 0;
  std::int64_t count = 1;
};

void check(const Queue& queue, const Ragged& ragged) {
  const auto& [sizes, dtype, layout, beta, gap, input_gap, count] = ragged;
  const std::int64_t n = sizes[1];
  const Array a = fenced(queue, dtype, {count, sizes[0], sizes[2]}, layout % 2 == 1, input_gap, 1);
  const Array b = fenced(queue, dtype, {count, sizes[2], n}, layout / 2 == 1, input_gap, 2);
  const Array c = fenced(queue, dtype, {count, sizes[0], n + gap}, false, 0, 3);
  const Array before = convert(c, dtype);
  const GemmOptions options{beta == 0 ? 1 : -0.5, static_cast<double>(beta)};
  gemm(queue, a, b, c.slice(2, gap, n), options);
  SCOPED_TRACE(std::to_string(count) + " of " + to_string(sizes) + " in layout " +
               std::to_string(layout));
  EXPECT_TRUE(passes(verify_gemm(a, b, c.slice(2, gap, n), options, before.slice(2, gap, n))));
  if (gap == 0) return;
  EXPECT_TRUE(same_bits(convert(c.at(2, 0), dtype), convert(before.at(2, 0), dtype)));
}

TEST_P(GemmEdges, HoldWithEveryCpuKernel) {
  if (queue().device().name() != "cpu") GTEST_SKIP();
  int count = 0;
  const auto check_layouts = [&](const Dims& sizes) {
    for (int layout = 0; layout < 4; ++layout, ++count) {
      check(queue(), {sizes, count % 3 == 0 ? DType::f64 : DType::f32, layout, count % 5 % 3});
    }
  };
  // Every height and width of a tile, then each kernel and each way of sharing the work.
  for (std::int64_t n = 1; n <= 70; ++n) check_layouts({1 + n * 5 % 19, n, 1 + n * 7 % 41});
  // Every width of a single row's strips, and few columns at depths of several runs.
  for (std::int64_t n = 9; n <= 280; n += 7) check_layouts({1, n, 30});
  for (std::int64_t n = 2; n <= 8; ++n) {
    for (const std::int64_t k : {301, 1702, 9003}) check_layouts({6 + n, n, k});
  }
  for (const Dims& sizes : {Dims{285, 1, 26},
                            {1, 43, 237},
                            {3619, 3, 2},
                            {50, 3, 0},
                            {101, 7, 1101},
                            {9, 10, 17001},
                            {61, 50, 1601},
                            {23, 2299, 5},
                            {250, 131, 90},
                            {77, 300, 401}}) {
    check_layouts(sizes);
  }
  check(queue(), {{256, 70, 129}, DType::f32, 1, 1});
  check(queue(), {{9, 1101, 1003}, DType::f64, 0, 1});
  check(queue(), {{1101, 9, 1003}, DType::f64, 1, 0});
}

/// Several short rows share a vector, and so may their results.
TEST_P(GemmEdges, HoldForEveryShortSum) {
  if (queue().device().name() != "cpu") GTEST_SKIP();
  int count = 0;
  for (std::int64_t k = 1; k <= 17; ++k) {
    for (std::int64_t n = 1; n <= 8; ++n, ++count) {
      for (const DType dtype : {DType::f32, DType::f64}) {
        const std::int64_t length = 400 + count % 37;
        check(queue(), {{length, n, k}, dtype, 0, count % 3, 0});
        check(queue(), {{length, n, k}, dtype, count % 4, 0, 0, count % 3});
        check(queue(), {{n, length, k}, dtype, 2, count % 3, count % 2, count / 8 % 2});
      }
    }
  }
}

TEST_P(GemmEdges, GiveNoNegativeZeroAsASum) {
  if (queue().device().name() != "cpu") GTEST_SKIP();
  for (const Dims& sizes : {Dims{3, 3, 1}, {500, 5, 2}, {1, 500, 4}, {500, 1, 16}}) {
    const Array c =
        gemm(queue(), filled({sizes[0], sizes[2]}, 0.0F), filled({sizes[2], sizes[1]}, -1.0F));
    EXPECT_TRUE(same_bits(c, filled(c.shape, 0.0F))) << to_string(sizes);
  }
}

TEST_P(GemmEdges, HoldInDrawnStacks) {
  if (queue().device().name() != "cpu") GTEST_SKIP();
  Random random(7);
  const auto below = [&](int limit) { return static_cast<int>(random.bits() % limit); };
  const auto length = [&] { return 1 + below(std::array{1, 4, 9, 20, 130}[below(5)]); };
  for (int round = 0; round < 1000; ++round) {
    const Dims sizes{length(), length(), length()};
    const std::int64_t most = 200'000 / (element_count(sizes) + 1000);
    check(queue(), {sizes, round % 2 == 0 ? DType::f32 : DType::f64, below(4), below(3), below(2),
                    below(3) / 2 * below(6), 2 + below(1 + static_cast<int>(most))});
  }
}

}  // namespace
}  // namespace ferry::test
