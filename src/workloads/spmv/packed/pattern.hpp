#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ferry/csr.hpp"
#include "workloads/spmv/packed/layout.hpp"

namespace ferry::packed {

/// What suits a device.
struct Limits {
  /// Slices or sweeps that it takes to keep the device busy. Slices are kept short enough for that
  /// by spreading rows over lanes, down to `fewest_steps`.
  std::int64_t slices_at_once = 1;
  std::int64_t sweeps_at_once = 1;
  /// Windows of rows that it takes, where threads must not share one.
  std::int64_t windows_at_once = 1;
  std::int64_t fewest_steps = 8;
  std::int64_t most_steps = 256;
  /// Fast memory for the sums of a sweep. Zero rules sweeps out.
  std::int64_t sum_bytes = 0;
  /// A sweep's steps come in rounds of this many, in which no sum occurs twice, so that they may
  /// run at once. Zero if entries are added one after another.
  std::int64_t round_steps = 0;
  /// Into how many ranges of columns a sweep may be cut, so that each needs less of x.
  std::int64_t most_sweep_pieces = 1;
  /// Gathers from an x of this size are quick in any order.
  std::int64_t cached_bytes = 0;
  /// From an x of this size they cost a request each, which only sweeps that are long or dense
  /// save.
  std::int64_t shared_cache_bytes = 0;
  /// Whether looking a value up costs less than loading it whole.
  bool reads_tables = false;
  /// Whether it has a kernel for the tiles of a constant stencil.
  bool reads_stencils = false;
  /// Whether to forgo sweeps and tiles where they fit the matrix but would be slower than slices.
  bool weighs_speed = false;
};

/// Pieces of long rows, or of sweeps, in a whole matrix.
inline constexpr std::int64_t kMostPieces = 1 << 13;

/// Where a matrix's entries go. It depends on their places alone, and not on their values.
struct Pattern {
  Cell cell = Cell::real;
  /// One of these two is empty.
  std::span<Slice> slices;
  std::vector<Sweep> sweeps;
  std::vector<Split> splits;
  /// Where each window of neighbouring rows ends among the slices, which mix rows only within one.
  std::vector<std::int64_t> window_ends;
  /// The memory of `slices`.
  Array slice_bytes{{DType::u8, {0}}};
  /// Of `Step`, as uint64.
  Array step_bits;
  /// uint32.
  Array words;
  std::int64_t pieces = 0;
  /// The steps of every piece but a row's last.
  std::int64_t piece_steps = 0;
  /// uint32: for each slot of a sweep, its entry, counted from the sweep's first. Not for kernels.
  Array sources;

  [[nodiscard]] std::span<Step> steps() const {
    return {step_bits.as<Step>(), static_cast<std::size_t>(step_bits.size())};
  }
  /// What a kernel reads.
  [[nodiscard]] std::int64_t bytes() const;
  /// Such as "diagonals".
  [[nodiscard]] std::string description() const;
};

/// Chooses between slices and sweeps.
Pattern analyse(const Csr& matrix, const Limits& limits);

Pattern cut_into_slices(const Csr& matrix, Cell cell, const Limits& limits);

/// For a real matrix. Empty if sweeps would not pay, or its entries cannot be shared out evenly, or
/// need much padding.
std::optional<Pattern> cut_into_sweeps(const Csr& matrix, const Limits& limits);

}  // namespace ferry::packed
