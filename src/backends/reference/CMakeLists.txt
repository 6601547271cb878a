file(GLOB sources CONFIGURE_DEPENDS *.cpp)
ferry_add_backend(reference ${sources})
# Compensated sums rely on each operation being rounded as written.
target_compile_options(ferry-reference PRIVATE -ffp-contract=off)
