#pragma once

#include "backends/cuda/kernel.cuh"

namespace ferry::cuda {

/// A warp's 16 rows of wgmma's sums. Of every eight columns, a lane has two neighbours in each of
/// two rows, which are eight apart. Matrices are given from the warp's first sum on.
class Fragment {
 public:
  /// Shared memory for 32 columns. The padding spreads four rows over all banks.
  struct alignas(8) Passing {
    float values[16][kWarp + 8];
  };

  /// The rows and columns that the matrix has left from there.
  __device__ Fragment(std::int64_t rows, std::int64_t cols)
      : rows_(static_cast<int>(max(min(rows, std::int64_t{16}), std::int64_t{0}))),
        cols_(static_cast<int>(min(cols, std::int64_t{1024}))) {}

  __device__ int rows() const { return rows_; }

  template <int kCount>
  __device__ void add(float (&sums)[kCount], float factor,
                      const Matrices<const float>& from) const {
    const float* first = from.data + row_of(0) * from.row_stride;
    const float* lines[2] = {first, first + 8 * from.row_stride};
    const int inside[2] = {row_of(0) < rows_ ? cols_ : 0, row_of(2) < rows_ ? cols_ : 0};
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      sums[i] += factor * (col_of(i) < inside[i / 2 % 2] ? lines[i / 2 % 2][col_of(i)] : 0);
    }
  }

  /// Stores runs of 32 columns. Straight from the registers, rows of an odd length would fill each
  /// sector of memory in several parts, which can double the time of a shallow product.
  template <int kCount>
  __device__ void store(const float (&sums)[kCount], Passing& passing,
                        const Matrices<float>& to) const {
#pragma unroll
    for (int left = 0; left < 2 * kCount; left += kWarp) {
      if (left >= cols_) break;
#pragma unroll
      for (int i = 0; i < kWarp / 2; i += 2) {
        *reinterpret_cast<float2*>(&passing.values[row_of(i)][col_of(i)]) = {
            sums[left / 2 + i], sums[left / 2 + i + 1]};
      }
      __syncwarp();
      float* next = to.data + left + lane();
      const int rows = left + lane() < cols_ ? rows_ : 0;
#pragma unroll
      for (int row = 0; row < 16; ++row, next += to.row_stride) {
        const float value = passing.values[row][lane()];
        if (row < rows) *next = value;
      }
      __syncwarp();
    }
  }

 private:
  __device__ static int lane() { return threadIdx.x % kWarp; }
  __device__ static int row_of(int sum) { return lane() / 4 + sum / 2 % 2 * 8; }
  __device__ static int col_of(int sum) { return lane() % 4 * 2 + sum / 4 * 8 + sum % 2; }

  int rows_;
  int cols_;
};

}  // namespace ferry::cuda
