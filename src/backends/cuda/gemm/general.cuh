#pragma once

#include "backends/cuda/gemm/split_format.cuh"

namespace ferry::cuda {

/// Any shape, strides and alignment, on any GPU. With `after_split`, it writes only the tiles that
/// the split kernel leaves. `on_tensor_cores` sums floats in float64 there.
template <class T>
void multiply_general(Stream& stream, const Product<T>& product, bool on_tensor_cores,
                      const split::Operands* after_split = nullptr);

/// For one row, or a few in a small job, times a matrix whose rows or columns are dense. False,
/// with nothing queued, for any other product.
template <class T>
bool try_as_vector(Stream& stream, const Product<T>& product);

/// For a few rows times a wide matrix whose rows are dense. False, with nothing queued, for any
/// other product.
template <class T>
bool try_as_few_rows(Stream& stream, const Product<T>& product);

/// For sums of a few terms. False, with nothing queued, for any other product.
template <class T>
bool try_as_shallow(Stream& stream, const Product<T>& product);

}  // namespace ferry::cuda
