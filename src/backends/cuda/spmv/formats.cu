// Keeps packed matrices on the GPU, and runs jagged diagonals.

#include "backends/cuda/spmv/kernels.cuh"
#include "workloads/spmv/formats.hpp"

namespace ferry::cuda {
namespace {

using namespace packed;

template <class T>
T* address_of(const SharedMemory& memory) {
  return static_cast<T*>(memory.get());
}

/// An array that stays where it is for as long as its size does.
struct Changing {
  SharedMemory memory;
  std::int64_t bytes = -1;

  /// The memory that `keep` is given next.
  [[nodiscard]] Array room_for(const Queue& queue, const Spec& spec) const {
    const View view(memory.get(), spec.dtype, spec.shape, dense_strides(spec.shape),
                    queue.device());
    return view.bytes() == bytes ? Array(Buffer(memory), view) : array_for_plan(queue, spec);
  }

  void keep(const Array& room) { *this = {room.buffer().memory(), room.bytes()}; }

  void assign(const Queue& queue, const ConstView& data) {
    const Array room = room_for(queue, data.spec());
    copy(queue, data, room);
    keep(room);
  }
};

template <class T>
class PackedPlan : public backend::PackedPlan {
 public:
  PackedPlan(const Queue& queue, const Pattern& pattern)
      : pattern_(pattern),
        groups_(pattern.sweeps.empty() ? keep_on_device(queue, pattern.slice_bytes)
                                       : keep_on_device(queue, pattern.sweeps)),
        steps_(keep_on_device(queue, pattern.step_bits)),
        words_(keep_on_device(queue, pattern.words)) {
    if (!pattern.splits.empty()) splits_ = keep_on_device(queue, pattern.splits);
    for (const Sweep& sweep : pattern.sweeps) most_sums_ = std::max(most_sums_, sweep.sums);
  }

  Array room_for_values(const Queue& queue, const Spec& spec) override {
    return data_.room_for(queue, spec);
  }

  void set_values(const Queue& queue, const Values& values) override {
    // The old memory stays until the GPU has let go of it.
    const std::array old{shared_, data_, tiles_, others_};
    const Stencil& stencil = values.stencil;
    places_.assign(queue, values.places);
    shared_.assign(queue, values.shared);
    data_.keep(values.data);
    tiles_.assign(queue, stencil.tiles);
    others_.assign(queue, stencil.others);
    const bool has_tiles = stencil.tiles.size() > 0;
    Header header{
        {shared_.memory.get(), data_.memory.get(), values.storage},
        {address_of<std::uint32_t>(tiles_.memory), address_of<std::uint32_t>(others_.memory),
         static_cast<unsigned>(stencil.tiles.shape[0]),
         blocks(has_tiles ? stencil.others.size() : std::ssize(pattern_.slices)).x,
         static_cast<unsigned>(stencil.tiles.shape[1]), static_cast<unsigned>(stencil.diagonals)},
        {}};
    std::copy_n(values.table.as<T>(), values.table.size(), header.table);
    header_.assign(queue, ConstView(reinterpret_cast<std::uint8_t*>(&header), {sizeof header}));
    stencil_tasks_ = stencil.tiles.shape[0] + stencil.others.size();
    // Kernels read the matrix without waiting for what comes before them.
    queue.finish();
  }

  void multiply(backend::Queue& queue, const backend::SpmvCall& call) const override {
    auto& stream = static_cast<Stream&>(queue);
    Header* header = address_of<Header>(header_.memory);
    PackedProduct<T> product{address_of<Step>(steps_),
                             address_of<std::uint32_t>(words_),
                             address_of<std::uint32_t>(places_.memory),
                             &header->values,
                             header->table,
                             Vectors<T>(call)};
    // Each piece needs a counter for each side.
    const std::int64_t at_once =
        std::min<std::int64_t>(8, Workspace::kCounters / (pattern_.pieces + 1));
    for (std::int64_t left = call.sides; left > 0; left -= at_once) {
      product.sides = static_cast<int>(std::min(left, at_once));
      const Slices slices{address_of<Slice>(groups_), blocks(std::ssize(pattern_.slices)).x,
                          static_cast<unsigned>(pattern_.pieces), pattern_.cell};
      if (stencil_tasks_ > 0) {
        multiply_stencil(stream, product, slices, &header->stencil, stencil_tasks_);
      } else if (pattern_.sweeps.empty()) {
        multiply_slices(stream, product, slices);
      } else {
        multiply_sweeps(stream, product,
                        {address_of<Sweep>(groups_), address_of<Split>(splits_),
                         blocks(std::ssize(pattern_.sweeps)).x, most_sums_, pattern_.pieces > 0});
      }
      product.vectors.x += product.sides * call.x_stride;
      product.vectors.y += product.sides * call.y_stride;
    }
  }

 private:
  struct Header {
    StoredValues values;
    StoredStencil stencil;
    T table[256];
  };

  const Pattern& pattern_;
  SharedMemory groups_;
  SharedMemory steps_;
  SharedMemory words_;
  SharedMemory splits_;
  Changing header_;
  Changing places_;
  Changing shared_;
  Changing data_;
  Changing tiles_;
  Changing others_;
  int most_sums_ = 0;
  /// Zero unless there are tiles.
  std::int64_t stencil_tasks_ = 0;
};

/// A thread to a row, as in Parboil.
template <class T>
__global__ void multiply_jagged(const T* values, const std::int32_t* columns,
                                const std::int64_t* starts, const std::int64_t* lengths,
                                const std::int32_t* rows, std::int64_t count, Vectors<T> vectors) {
  const std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  await_earlier_kernel();
  if (i >= count) return;
  T sum = 0;
#pragma unroll 4
  for (std::int64_t k = 0; k < lengths[i / Jds::kGroup]; ++k) {
    const std::int32_t column = __ldcs(columns + starts[k] + i);
    sum += __ldcs(values + starts[k] + i) * (column >= 0 ? vectors.x[column] : 0);
  }
  vectors.store(rows[i], sum);
}

template <class T>
class JdsPlan : public backend::JdsPlan {
 public:
  JdsPlan(const Queue& queue, const Jds& pattern)
      : count_(pattern.rows.size()),
        columns_(keep_on_device(queue, pattern.columns)),
        starts_(keep_on_device(queue, pattern.starts)),
        lengths_(keep_on_device(queue, pattern.lengths)),
        rows_(keep_on_device(queue, pattern.rows)) {}

  void set_values(const Queue& queue, const Array& values) override {
    values_.assign(queue, values);
  }

  void multiply(backend::Queue& queue, const backend::SpmvCall& call) const override {
    constexpr int kThreads = 256;
    static_cast<Stream&>(queue).launch(
        multiply_jagged<T>, {blocks(divide_up(count_, kThreads)), kThreads},
        address_of<T>(values_.memory), address_of<std::int32_t>(columns_),
        address_of<std::int64_t>(starts_), address_of<std::int64_t>(lengths_),
        address_of<std::int32_t>(rows_), count_, Vectors<T>(call));
  }

 private:
  std::int64_t count_;
  SharedMemory columns_;
  SharedMemory starts_;
  SharedMemory lengths_;
  SharedMemory rows_;
  Changing values_;
};

class Formats : public backend::SpmvFormats {
 public:
  Limits limits(const Queue& queue, DType /*dtype*/) override {
    const Gpu& gpu = static_cast<Stream&>(queue.implementation()).gpu();
    // Spreading rows can nearly double the slices, of which 32 run at once in the kernel for few.
    return {.slices_at_once = 23 * gpu.multiprocessors,
            .sweeps_at_once = gpu.multiprocessors,
            .fewest_steps = 4,
            .sum_bytes = std::min(gpu.most_shared_bytes, 195 << 10),
            .round_steps = kRoundSteps,
            .most_sweep_pieces = 32,
            .cached_bytes = 128 << 10,
            .shared_cache_bytes = 32 << 20,
            .reads_tables = true,
            .reads_stencils = true};
  }

  std::unique_ptr<backend::PackedPlan> plan(const Queue& queue, const Pattern& pattern,
                                            DType dtype) override {
    if (dtype == DType::f32) return std::make_unique<PackedPlan<float>>(queue, pattern);
    return std::make_unique<PackedPlan<double>>(queue, pattern);
  }

  std::unique_ptr<backend::JdsPlan> plan(const Queue& queue, const Jds& pattern,
                                         DType dtype) override {
    if (dtype == DType::f32) return std::make_unique<JdsPlan<float>>(queue, pattern);
    return std::make_unique<JdsPlan<double>>(queue, pattern);
  }
};

}  // namespace

backend::SpmvFormats* spmv_formats() {
  static Formats formats;
  return &formats;
}

}  // namespace ferry::cuda
