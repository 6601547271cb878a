// No call may leave the state of the vector registers that slows the caller's own code.

#include "support.hpp"

// GCC clears them after its own vector code only in a fully optimised build.
#if defined(__x86_64__) && defined(NDEBUG)
#include <cpuid.h>
#include <unistd.h>

#include <array>

namespace ferry::test {
namespace {

template <class Work>
bool leaves_upper_halves_clear(const Work& work) {
  work();
  unsigned in_use = 0;
  asm volatile("xgetbv" : "=a"(in_use) : "c"(1) : "edx", "memory");
  return (in_use & 0x44) == 0;
}

TEST(VectorState, IsLeftClear) {
  std::array<unsigned, 4> features{};
  __get_cpuid_count(0xd, 1, features.data(), &features[1], &features[2], &features[3]);
  if ((features[0] & 4) == 0) GTEST_SKIP() << "this processor does not say which are in use";
  const Queue cpu = Device("cpu");
  const Array image = generate::random({DType::u8, {90, 120}}, 1);
  const std::string path = testing::TempDir() + "ferry-" + std::to_string(getpid()) + ".png";
  EXPECT_TRUE(leaves_upper_halves_clear([&] { write_image(path, image); }));
  EXPECT_TRUE(leaves_upper_halves_clear([&] { return read_image(path); }));
  std::filesystem::remove(path);
  EXPECT_TRUE(leaves_upper_halves_clear([&] { return sobel(cpu, image); }));
  EXPECT_TRUE(leaves_upper_halves_clear([&] { return checksum(cpu, image, Algorithm::crc32); }));

  const Array a = generate::random({DType::f32, {100, 100}}, 2);
  const SparseMatrix matrix(cpu, generate::power_law(100, DType::f32, 3), "packed");
  const MLP network(cpu, Model{{{a, {}, {Activation::tanh}}}});
  for (const std::int64_t rows : {1, 3, 40}) {
    const View x = a.slice(0, 0, rows);
    EXPECT_TRUE(leaves_upper_halves_clear([&] { return matrix.multiply(cpu, x.transposed()); }));
    EXPECT_TRUE(leaves_upper_halves_clear([&] { return gemm(cpu, x, a); })) << rows;
    EXPECT_TRUE(leaves_upper_halves_clear([&] { return gemm(cpu, a, x.transposed()); })) << rows;
    EXPECT_TRUE(leaves_upper_halves_clear([&] { return network.run(cpu, x); })) << rows;
  }
}

}  // namespace
}  // namespace ferry::test
#endif
