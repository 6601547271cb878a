// `make races` runs these under ThreadSanitizer. Without it they still show shared scratch memory,
// since each thread has inputs of its own.

#include <future>
#include <latch>

#include "support.hpp"

namespace ferry::test {
namespace {

FERRY_ON_ALL_DEVICES(Threads);

/// Leaves oneTBB without workers, for a sanitizer that cannot see how they are handed their tasks.
class Workers : public testing::Environment {
  void SetUp() override {
    if (std::getenv("FERRY_TEST_NO_WORKERS") != nullptr) set_threads(1);
  }
};
[[maybe_unused]] const auto* const kWorkers = testing::AddGlobalTestEnvironment(new Workers);

using Work = std::function<Array(const Queue&, std::uint64_t seed)>;

/// The threads come first, so that they meet in whatever is built on first use. They share two
/// queues, or have their own.
void expect_same_as_alone(const Queue& queue, const Work& work) {
  constexpr int kThreads = 8;
  std::latch start(kThreads);
  std::vector<std::future<std::array<Array, 2>>> results;
  results.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) {
    results.push_back(std::async(std::launch::async, [&, thread] {
      start.arrive_and_wait();
      const Queue own = thread < 3   ? queue
                        : thread < 6 ? Queue(queue.device())
                                     : Queue::create(queue.device());
      return std::array{work(own, thread), work(own, thread)};
    }));
  }
  for (const auto& result : results) result.wait();
  for (int thread = 0; thread < kThreads; ++thread) {
    const Array alone = work(queue, thread);
    for (const Array& got : results[thread].get()) EXPECT_TRUE(same_bits(got, alone)) << thread;
  }
}

/// An input in host memory, or for every other seed on the device.
Array input(const Queue& queue, const Spec& spec, std::uint64_t seed) {
  const Array values = generate::random(spec, seed);
  return seed % 2 == 0 ? values : upload(queue, values);
}

void share_matrix(const Queue& queue, const Csr& csr, const std::string& variant) {
  const SparseMatrix matrix(queue, csr, variant);
  expect_same_as_alone(queue, [&](const Queue& own, std::uint64_t seed) {
    // The wider type and the transpose are planned on first use.
    const Spec vector{seed % 4 == 3 ? DType::f64 : DType::f32, {csr.cols()}};
    Array y(vector);
    matrix.multiply(own, input(own, vector, seed), y, {.transpose = seed % 3 == 2});
    return y;
  });
}

void share_network(const Queue& queue, DType dtype) {
  const MLP network(queue, generate::model(std::array<std::int64_t, 3>{300, 128, 10}, dtype, 1));
  expect_same_as_alone(queue, [&](const Queue& own, std::uint64_t seed) {
    return download(own,
                    network.run(own, input(own, {dtype, {seed % 3 == 0 ? 70 : 1, 300}}, seed)));
  });
}

void share_device(const Queue& queue) {
  const Array b = generate::random({DType::f32, {200, 90}}, 9);
  expect_same_as_alone(queue, [&](const Queue& own, std::uint64_t seed) {
    return download(own,
                    gemm(own, input(own, {DType::f32, {seed % 3 == 0 ? 2 : 130, 200}}, seed), b));
  });
  expect_same_as_alone(queue, [](const Queue& own, std::uint64_t seed) {
    return download(own, sobel(own, input(own, {DType::u8, {400, 700}}, seed)));
  });
  expect_same_as_alone(queue, [](const Queue& own, std::uint64_t seed) {
    return array_of({1}, {checksum(own, input(own, {DType::u8, {1 << 20}}, seed),
                                   seed < 4 ? Algorithm::sum32 : Algorithm::crc32)});
  });
}

TEST_P(Threads, ShareASparseMatrix) {
  share_matrix(queue(), generate::power_law(8000, DType::f32, 1), "auto");
  share_matrix(queue(), generate::power_law(8000, DType::f32, 1), "csr");
  share_matrix(queue(), generate::stencil(16, DType::f32, 1), "auto");
}

TEST_P(Threads, ShareANetwork) {
  share_network(queue(), DType::f32);
  share_network(queue(), DType::i32);
}

TEST_P(Threads, ShareADevice) { share_device(queue()); }

TEST(ThreadsOnSplitDevices, ShareTheDeviceAndItsPlans) {
  const Queue queue = Queue::create(Device("cpu=3,reference"));
  share_matrix(queue, generate::power_law(8000, DType::f32, 1), "auto");
  share_network(queue, DType::f32);
  share_device(queue);
}

}  // namespace
}  // namespace ferry::test
