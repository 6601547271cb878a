#pragma once

#include <bit>

#include "backends/opencl/stream.hpp"

// Dense products, for GEMM and for the layers of an MLP.
namespace ferry::opencl {

/// `c = activation(alpha * a * b + beta * addend)`. Only the ReLUs are applied here.
struct Product {
  DType dtype = DType::f32;
  std::int64_t batch = 1;
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  Matrices<const void> a;
  Matrices<const void> b;
  Matrices<const void> addend;
  Matrices<const void> c;
  double alpha = 1;
  double beta = 0;
  Activation activation = {};
};

/// With no more rows in A than this, a product is bound by reading B.
inline constexpr std::int64_t kSkinnyRows = 4;

/// Slices of K are multiples of this, and so of every tile's depth.
inline constexpr std::int64_t kSliceSteps = 32;

/// The side of the largest square in a group, as a power of two.
inline int square_side(int group) {
  return 1 << (std::countr_zero(static_cast<unsigned>(group)) / 2);
}

/// The kernels that the functions below launch.
Source product_source(const Limits& limits, DType dtype);

/// By the kernel that suits the product's shape.
void multiply(const Kernels& program, const Product& product);
void multiply_by_local_tiles(const Kernels& program, const Product& product);

/// How a kernel that takes PRODUCT_PARAMETERS is launched.
struct ProductLaunch {
  std::string_view kernel;
  /// For each matrix and slice.
  std::int64_t groups = 1;
  /// Into how many slices K should be cut. Their sums are added in order by a second kernel.
  std::int64_t slices = 1;
  /// The kernel's further parameters.
  std::vector<Argument> more = {};
};

void launch_product(const Kernels& program, const Product& product, const ProductLaunch& launch);

/// Slices enough for sums to stay accurate, and for `groups` to become `wanted` if K allows.
std::int64_t count_slices(const Product& product, std::int64_t groups, std::int64_t wanted);

/// For a kernel that gives each element of C a run of work-items, which take `steps` in all.
ProductLaunch dots_launch(std::string_view kernel, const Limits& limits, const Product& product,
                          std::int64_t steps);

}  // namespace ferry::opencl
