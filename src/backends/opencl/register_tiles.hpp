#pragma once

#include "backends/opencl/product.hpp"

// The kernel for large products, and the copies that put its operands in order.
namespace ferry::opencl {

/// `source` already has product.cl.
void include_register_tiles(Source& source, const Limits& limits, DType dtype);

void multiply_by_register_tiles(const Kernels& program, const Product& product);

}  // namespace ferry::opencl
