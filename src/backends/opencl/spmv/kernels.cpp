#include "backends/opencl/spmv/kernels.hpp"

#include "workloads/spmv/jds.hpp"
#include "workloads/spmv/packed/layout.hpp"

namespace ferry::opencl {
namespace {

Source write_spmv(const Limits& limits, DType dtype) {
  constexpr int kWidestCell = width_of(packed::Cell::block3);
  return Source(limits, dtype)
      .define("RUN", kTileRun)
      .define("JDS_GROUP", Jds::kGroup)
      .define("SLICES", slices_per_team(limits))
      .define("SUMS", sweep_sum_bytes(limits) / size_of(dtype))
      .define("NARROW", static_cast<int>(packed::Storage::narrow))
      .define("CODED", static_cast<int>(packed::Storage::coded))
      .include("reduce.cl")
      .include("spmv.cl")
      .include("spmv_csr.cl")
      .include("spmv_jds.cl")
      .include("spmv_packed.cl")
      .include("spmv_slices.cl")
      .include("spmv_stencil.cl")
      .include("spmv_sweeps.cl")
      .needs_local_bytes(limits.team() * (kTileRun + 1) * size_of(dtype))
      .needs_local_bytes(slices_per_team(limits) * kWidestCell * packed::kLanes * size_of(dtype));
}

}  // namespace

const Recipe kSpmv{"spmv", {DType::f32, DType::f64}, write_spmv};

int slices_per_team(const Limits& limits) {
  return std::clamp(limits.team() / packed::kLanes, 1, 4);
}

std::int64_t sweep_sum_bytes(const Limits& limits) {
  // A driver may take a little for itself.
  return std::min<std::int64_t>(limits.local_bytes - 256, 256 << 10);
}

void SpmvKernels::launch(std::string_view kernel, std::int64_t groups,
                         std::vector<Argument> more) const {
  more.insert(more.begin(),
              {call_.x, call_.y, scalar(dtype_, call_.alpha), scalar(dtype_, call_.beta),
               count_tasks(call_.sides), call_.x_stride, call_.y_stride});
  program.launch(kernel, groups * call_.sides, more);
}

LongRows::LongRows(const Queue& queue, const std::vector<LongRow>& rows)
    : rows_(keep_on_device(queue, rows)), count_(std::ssize(rows)) {
  for (const LongRow& row : rows) pieces_ += row.pieces;
}

void LongRows::launch_and_join(const SpmvKernels& kernels, std::string_view kernel,
                               std::int64_t groups, std::vector<Argument> more) const {
  const Memory sums = kernels.scratch_for_each_side(pieces_);
  more.insert(more.end(), {sums, pieces_});
  kernels.launch(kernel, groups, std::move(more));
  kernels.launch("join_pieces", count_, {rows_, sums, pieces_});
}

}  // namespace ferry::opencl
