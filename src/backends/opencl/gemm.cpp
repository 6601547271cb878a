#include "backends/opencl/register_tiles.hpp"
#include "runtime/arithmetic.hpp"

namespace ferry::opencl {
namespace {

Source write_gemm(const Limits& limits, DType dtype) {
  return product_source(limits, dtype).include("product_plain.cl");
}

}  // namespace

const Recipe kGemm{"gemm", {DType::f32, DType::f64}, write_gemm};

std::vector<std::string> gemm_variants() { return {"plain", "local-tiles", "register-tiles"}; }

void Stream::gemm(const backend::GemmCall& call) {
  const Kernels program = kernels(kGemm, call.dtype);
  const auto c = call.c.as<const void>();
  const Product product{call.dtype, call.batch, call.m, call.n,     call.k,   call.a,
                        call.b,     c,          c,      call.alpha, call.beta};
  if (call.variant == "local-tiles") return multiply_by_local_tiles(program, product);
  if (call.variant == "register-tiles") return multiply_by_register_tiles(program, product);
  if (call.variant == "auto") return multiply(program, product);
  const std::int64_t groups = divide_up(call.m * call.n, program.limits.group);
  launch_product(program, product, {"plain", groups, count_slices(product, groups, 0)});
}

}  // namespace ferry::opencl
