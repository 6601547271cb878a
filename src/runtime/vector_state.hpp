#pragma once

namespace ferry {

/// For code that returns with the upper halves of the vector registers in use. On recent Intel
/// processors, that makes the thread many times slower wherever it later mixes SSE with AVX, as a
/// call of `fma` does. The caller must not itself be compiled for AVX.
inline void clear_upper_halves() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx")) asm volatile("vzeroupper");
#endif
}

/// Passes on the result of a call into ISA-L, whose routines do that.
template <class T>
T after_isal(T result) {
  clear_upper_halves();
  return result;
}

}  // namespace ferry
