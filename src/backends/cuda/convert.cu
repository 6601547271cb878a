#include "backends/cuda/kernel.cuh"
#include "runtime/elements.hpp"

namespace ferry::cuda {
namespace {

constexpr int kThreads = 256;

/// From the last axis to the first.
struct Axes {
  int rank;
  std::int64_t lengths[Dims::kMaxRank];
  std::int64_t from_strides[Dims::kMaxRank];
  std::int64_t to_strides[Dims::kMaxRank];
};

template <class From, class To>
__global__ void convert_elements(const From* from, To* to, std::int64_t count,
                                 const __grid_constant__ Axes axes) {
  await_earlier_kernel();
  const std::int64_t step = std::int64_t{gridDim.x} * kThreads;
  for (std::int64_t i = std::int64_t{blockIdx.x} * kThreads + threadIdx.x; i < count; i += step) {
    std::int64_t source = 0;
    std::int64_t target = 0;
    std::int64_t rest = i;
#pragma unroll 1
    for (int axis = 0; axis < axes.rank; ++axis) {
      const std::int64_t outer = axis + 1 < axes.rank ? rest / axes.lengths[axis] : 0;
      const std::int64_t position = rest - outer * axes.lengths[axis];
      source += position * axes.from_strides[axis];
      target += position * axes.to_strides[axis];
      rest = outer;
    }
    if constexpr (std::same_as<From, To>) {
      to[target] = from[source];
    } else {
      to[target] = static_cast<To>(number(from[source]));
    }
  }
}

template <class From, class To>
void launch_conversion(Stream& stream, const ConstView& from, const View& to) {
  Axes axes{from.rank(), {}, {}, {}};
  for (int axis = 0; axis < from.rank(); ++axis) {
    axes.lengths[axis] = from.shape[-1 - axis];
    axes.from_strides[axis] = from.strides[-1 - axis];
    axes.to_strides[axis] = to.strides[-1 - axis];
  }
  const std::int64_t count = from.size();
  stream.launch(convert_elements<From, To>,
                {blocks(std::min<std::int64_t>(divide_up(count, kThreads), 1 << 16)), kThreads},
                from.as<From>(), to.as<To>(), count, axes);
}

}  // namespace

void Stream::convert(const ConstView& from, const View& to) {
  const bool dense = from.is_dense() && to.is_dense();
  if (dense && from.dtype == to.dtype) {
    return copy_bytes(to.data, from.data, to.bytes(), cudaMemcpyDeviceToDevice);
  }
  if (dense && from.rank() > 1) {
    return convert(from.reshaped({from.size()}), to.reshaped({to.size()}));
  }
  with_conversion(from.dtype, to.dtype,
                  [&]<class From, class To>() { launch_conversion<From, To>(*this, from, to); });
}

}  // namespace ferry::cuda
