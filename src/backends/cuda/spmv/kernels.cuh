#pragma once

#include "backends/cuda/kernel.cuh"
#include "workloads/spmv/packed/layout.hpp"
#include "workloads/spmv/vectors.hpp"

namespace ferry::cuda {

/// Keeps the compiler from working an address out afresh for every load.
template <class T>
__device__ const T* settled(const T* address) {
  asm("" : "+l"(address));
  __builtin_assume(__isGlobal(address));
  return address;
}

/// Tells the compiler that branches on this do not part the lanes, which spares it guarding
/// shuffles.
__device__ inline unsigned same_in_warp(unsigned value) { return __shfl_sync(kAllLanes, value, 0); }

/// Kernels find this on the GPU, so that a captured graph follows a change of values.
struct alignas(16) StoredValues {
  const void* shared;
  const void* data;
  packed::Storage storage;
};

/// So is this, for the same reason. A null list of `others` has the first slices in order.
struct alignas(16) StoredStencil {
  const std::uint32_t* tiles;
  const std::uint32_t* others;
  unsigned tile_count;
  unsigned other_count;
  unsigned tile_words;
  unsigned diagonals;
};

/// A packed matrix on the GPU.
template <class T>
struct PackedProduct {
  const packed::Step* steps;
  const std::uint32_t* words;
  const std::uint32_t* places;
  const StoredValues* values;
  const T* table;
  Vectors<T> vectors;
  int sides;
};

/// One lane's values in one storage. The matrix is read once, so its loads are marked to leave the
/// caches first, and x stays.
template <class T, packed::Storage kStorage>
class ValueReader {
 public:
  using Stored =
      std::conditional_t<kStorage == packed::Storage::coded, std::uint8_t,
                         std::conditional_t<kStorage == packed::Storage::narrow, float, T>>;

  __device__ ValueReader(const void* data, std::int64_t line, const T* table)
      : next_(static_cast<const Stored*>(data) + line * kLength +
              (kShared ? 0 : threadIdx.x % kWarp)),
        table_(table) {}

  __device__ void skip(std::int64_t lines) { next_ += lines * kLength; }
  __device__ Stored load(int line) const {
    return kShared ? __ldg(next_ + line) : __ldcs(next_ + line * kLength);
  }
  __device__ T decode(Stored stored) const {
    if constexpr (kStorage == packed::Storage::coded) return __ldg(table_ + stored);
    return stored;
  }

 private:
  static constexpr bool kShared = kStorage == packed::Storage::shared;
  static constexpr int kLength = kShared ? 1 : kWarp;

  const Stored* next_;
  const T* table_;
};

/// Calls `work(reader)` with the values of one slice or sweep.
template <class T, class Work>
__device__ void with_value_reader(const PackedProduct<T>& product, unsigned group, int parts,
                                  Work work) {
  using enum packed::Storage;
  const StoredValues values = *product.values;
  const std::uint32_t place = __ldg(product.places + group);
  const std::int64_t line = std::int64_t{place & ~packed::kSharedPlace} * parts;
  if ((place & packed::kSharedPlace) != 0) {
    work(ValueReader<T, shared>(values.shared, line, product.table));
  } else if (values.storage == full) {
    work(ValueReader<T, full>(values.data, line, product.table));
  } else if (sizeof(T) == 4 || values.storage == coded) {
    work(ValueReader<T, coded>(values.data, line, product.table));
  } else {
    work(ValueReader<T, narrow>(values.data, line, product.table));
  }
}

__device__ inline packed::Slice load_slice(const packed::Slice* from) {
  const auto* halves = reinterpret_cast<const uint4*>(from);
  const uint4 loaded[] = {__ldg(halves), __ldg(halves + 1)};
  packed::Slice slice;
  memcpy(&slice, loaded, sizeof slice);
  return slice;
}

struct Slices {
  const packed::Slice* slices;
  unsigned count;
  /// Those that are pieces of long rows.
  unsigned pieces;
  packed::Cell cell;
  Workspace workspace = {};
};

template <class T>
void multiply_slices(Stream& stream, const PackedProduct<T>& product, Slices all);

/// `tasks` is the sum of the stencil's two counts, but only a hint.
template <class T>
void multiply_stencil(Stream& stream, const PackedProduct<T>& product, Slices all,
                      const StoredStencil* stencil, std::int64_t tasks);

/// Steps in a round of a sweep: what a block adds between two barriers.
inline constexpr int kRoundSteps = 32;

struct Sweeps {
  const packed::Sweep* sweeps;
  const packed::Split* splits;
  unsigned count;
  int most_sums;
  bool have_pieces;
  unsigned* counters = nullptr;
  /// `most_sums` for each block.
  void* piece_sums = nullptr;
};

template <class T>
void multiply_sweeps(Stream& stream, const PackedProduct<T>& product, Sweeps all);

}  // namespace ferry::cuda
