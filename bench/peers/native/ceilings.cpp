// Loops that do nothing but read, or nothing but multiply and add.

#include <cstdint>

namespace {

constexpr int kLineWords = 8;
using Line [[gnu::vector_size(64), gnu::aligned(8)]] = std::uint64_t;
using Floats [[gnu::vector_size(64)]] = float;

}  // namespace

/// `streams` distant parts are read side by side, since processors differ in how many they like.
extern "C" std::uint64_t read_words(const std::uint64_t* words, std::int64_t count, int streams) {
  const auto* lines = reinterpret_cast<const Line*>(words);
  const std::int64_t length = count / kLineWords / streams;
  std::uint64_t total = 0;
#pragma omp parallel reduction(+ : total)
  {
    Line sums{};
#pragma omp for schedule(static)
    for (std::int64_t at = 0; at < length; ++at) {
      for (int stream = 0; stream < streams; ++stream) sums += lines[stream * length + at];
    }
    for (int i = 0; i < kLineWords; ++i) total += sums[i];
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
