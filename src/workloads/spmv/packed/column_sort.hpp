#pragma once

#include "workloads/spmv/packed/sweep_shares.hpp"

namespace ferry::packed {

inline constexpr int kOffsetBits = 16;
inline constexpr std::uint32_t kOffsetMask = (1U << kOffsetBits) - 1;

/// What a slot of a sweep holds, and which entry that is, counted from the sweep's first.
struct Slot {
  std::uint32_t word;
  std::uint32_t source;
};

/// Gives the entries of one sweep after another their sums, and puts them in the order of their
/// columns. That is a counting sort into buckets of a few entries, which is enough for the caches.
class ColumnSort {
 public:
  /// Only its rows, sums and piece are set.
  Sweep sweep;
  std::vector<Split> splits;
  int bucket_bits = 0;

  /// False if the entries are so far apart that a bucket is wider than an offset reaches.
  bool sort(const Csr& matrix, const SweepShare& share, Slot* sorted);

  /// Columns are counted from the share's first, and cut into segments as long as an offset
  /// reaches. The offsets in `sorted` start anew with each.
  [[nodiscard]] std::size_t segments() const;
  [[nodiscard]] std::uint32_t end_of_segment(std::size_t segment) const;

 private:
  void count_buckets(const Csr& matrix, const SweepShare& share);

  /// Where each bucket starts, and once the entries are in, where it ends.
  std::vector<std::uint32_t> bounds_;
};

}  // namespace ferry::packed
