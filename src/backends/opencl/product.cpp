#include "backends/opencl/product.hpp"

#include "backends/opencl/register_tiles.hpp"
#include "runtime/arithmetic.hpp"

namespace ferry::opencl {
namespace {

Product transposed(Product product) {
  std::swap(product.m, product.n);
  std::swap(product.a, product.b);
  for (auto* matrices : {&product.a, &product.b, &product.addend, &product.c}) {
    *matrices = matrices->transposed();
  }
  return product;
}

void multiply_skinny(const Kernels& program, const Product& product) {
  const Limits& limits = program.limits;
  const int lanes = limits.lanes(product.dtype);
  if (product.b.col_stride != 1 || product.n < lanes * std::min(limits.team(), 16)) {
    ProductLaunch launch = dots_launch("dots", limits, product, product.k / lanes);
    // A slice is shared among the items of a run, so it must be all the longer.
    launch.slices = count_slices(product, launch.groups,
                                 std::min<std::int64_t>(limits.compute_units, product.k >> 14));
    return launch_product(program, product, launch);
  }
  const std::int64_t groups = product.m * divide_up(product.n, limits.group * lanes);
  // A CPU's items take turns, and its prefetcher follows only a few dozen rows.
  const std::int64_t slices = limits.is_cpu
                                  ? divide_up(product.k, kSliceSteps)
                                  : count_slices(product, groups, limits.resident_teams() / 2);
  launch_product(program, product, {"row_sums", groups, slices});
}

}  // namespace

Source product_source(const Limits& limits, DType dtype) {
  const int side = square_side(limits.group);
  Source source(limits, dtype);
  source.define("RELU", Activation::relu)
      .define("LEAKY_RELU", Activation::leaky_relu)
      .define("IN_FLIGHT", limits.is_cpu ? 4 : 8)
      .define("SIDE", side)
      .include("reduce.cl")
      .include("product.cl")
      .include("product_skinny.cl")
      .include("product_local_tiles.cl")
      .needs_local_bytes(2 * side * (side + 1) * size_of(dtype));
  include_register_tiles(source, limits, dtype);
  return source;
}

std::int64_t count_slices(const Product& product, std::int64_t groups, std::int64_t wanted) {
  constexpr std::int64_t kShortest = 64;
  constexpr std::int64_t kLongest = 32768;
  const std::int64_t to_fill = std::min(wanted / (groups * product.batch), product.k / kShortest);
  return std::max(to_fill, divide_up(product.k, kLongest));
}

ProductLaunch dots_launch(std::string_view kernel, const Limits& limits, const Product& product,
                          std::int64_t steps) {
  const int items = limits.items_for(product.batch * product.m * product.n, steps);
  return {kernel, product.m * divide_up(product.n, limits.team() / items), 1, {items}};
}

void launch_product(const Kernels& program, const Product& product, const ProductLaunch& launch) {
  const DType dtype = product.dtype;
  const std::int64_t depth = std::max<std::int64_t>(product.k, 1);
  const std::int64_t slice_length =
      round_up(divide_up(depth, std::max<std::int64_t>(launch.slices, 1)), kSliceSteps);
  const std::int32_t slices = count_tasks(divide_up(depth, slice_length));
  const auto run = [&](const Product& p, const ProductLaunch& kernel) {
    std::vector<Argument> arguments{p.a,
                                    p.b,
                                    p.addend,
                                    p.c,
                                    p.m,
                                    p.n,
                                    p.k,
                                    scalar(dtype, p.alpha),
                                    scalar(dtype, p.beta),
                                    int{p.activation.kind},
                                    scalar(dtype, p.activation.slope),
                                    slice_length,
                                    count_tasks(kernel.slices),
                                    count_tasks(kernel.groups)};
    arguments.insert(arguments.end(), kernel.more.begin(), kernel.more.end());
    program.launch(kernel.kernel, p.batch * kernel.slices * kernel.groups, arguments);
  };
  const ProductLaunch sliced{launch.kernel, launch.groups, slices, launch.more};
  if (slices == 1) return run(product, sliced);

  const std::int64_t outputs = product.m * product.n;
  const Memory parts = program.stream.scratch(product.batch * slices * outputs * size_of(dtype));
  const Matrices<const void> stack{parts.get(), outputs, product.n};
  run({dtype, product.batch, product.m, product.n, product.k, product.a, product.b, stack, stack},
      sliced);
  run(product, {"sum_slices", divide_up(outputs, program.limits.group), 1, {parts, slices}});
}

void multiply_by_local_tiles(const Kernels& program, const Product& product) {
  const int side = square_side(program.limits.group);
  const std::int64_t groups = divide_up(product.m, side) * divide_up(product.n, side);
  // Short sums are done before a second launch could start.
  const std::int64_t wanted = product.k > 512 ? program.limits.resident_teams() : 0;
  launch_product(program, product, {"local_tiles", groups, count_slices(product, groups, wanted)});
}

void multiply(const Kernels& program, const Product& product) {
  if (std::min(product.m, product.n) <= kSkinnyRows) {
    return multiply_skinny(program, product.m <= product.n ? product : transposed(product));
  }
  // On a GPU, small products are not worth packing, and narrow ones would leave tiles empty.
  const bool is_small = std::min(product.m, product.n) <= 16 ||
                        static_cast<double>(product.m * product.n) * product.k <= 1 << 26;
  if (is_small && !program.limits.is_cpu) return multiply_by_local_tiles(program, product);
  multiply_by_register_tiles(program, product);
}

}  // namespace ferry::opencl
