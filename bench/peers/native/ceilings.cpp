// Loops that do nothing but read, or nothing but multiply and add.

#include <array>
#include <cstdint>

namespace {

using Floats [[gnu::vector_size(64)]] = float;

}  // namespace

/// `streams` distant parts are read side by side, since processors differ in how many they like.
extern "C" std::uint64_t read_words(const std::uint64_t* words, std::int64_t count, int streams) {
  constexpr std::int64_t kRun = 32;
  const std::int64_t length = count / streams / kRun * kRun;
  std::array<std::uint64_t, kRun> sums{};
  std::uint64_t total = 0;
#pragma omp parallel firstprivate(sums) reduction(+ : total)
  {
#pragma omp for schedule(static)
    for (std::int64_t at = 0; at < length; at += kRun) {
      for (int stream = 0; stream < streams; ++stream) {
        for (std::int64_t i = 0; i < kRun; ++i) sums[i] += words[stream * length + at + i];
      }
    }
    for (const std::uint64_t sum : sums) total += sum;
  }
  return total;
}

/// Returns the operations done, and leaves a value in `sink` so that they cannot be left out.
extern "C" double multiply_and_add(std::int64_t rounds, float factor, float* sink) {
#ifdef __AVX512F__
  constexpr int kChains = 16;
#else
  constexpr int kChains = 6;
#endif
  double operations = 0;
#pragma omp parallel reduction(+ : operations)
  {
    Floats chains[kChains];
    for (int i = 0; i < kChains; ++i) chains[i] = Floats{} + static_cast<float>(i) * factor;
    for (std::int64_t round = 0; round < rounds; ++round) {
#pragma GCC unroll 16
      for (Floats& chain : chains) chain = chain * factor + factor;
    }
    for (int i = 1; i < kChains; ++i) chains[0] += chains[i];
#pragma omp atomic
    *sink += chains[0][0];
    operations += 2.0 * 16 * kChains * static_cast<double>(rounds);
  }
  return operations;
}
