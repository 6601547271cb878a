# The kernels keep arrays of vectors, which sizeless SVE and RISC-V vectors do not allow, and gain
# nothing from SSSE3 over the baseline. They know AVX-512 as AVX3 alone, so the variants of it that
# newer versions of Highway prefer, which have the lower bits, are left out too.
add_library(ferry_highway INTERFACE)
target_link_libraries(ferry_highway INTERFACE hwy::hwy)
target_compile_definitions(ferry_highway INTERFACE
  "HWY_DISABLED_TARGETS=((HWY_AVX3-1)|HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
ferry_add_backend(cpu ${sources})
target_link_libraries(ferry-cpu PRIVATE ferry_highway PkgConfig::isal)
