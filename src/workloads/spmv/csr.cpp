#include "ferry/csr.hpp"

#include <limits>
#include <numeric>
#include <vector>

#include "runtime/fail.hpp"
#include "runtime/parallel.hpp"

namespace ferry {
namespace {

constexpr std::int64_t kPiece = 1 << 16;

void check_shape(const Dims& shape) {
  if (shape.rank() != 2) fail("spmv: expected a 2-D matrix, got shape {}", to_string(shape));
  for (const std::int64_t length : shape) {
    if (length < 0 || length > std::numeric_limits<std::int32_t>::max()) {
      fail("spmv: rows and columns must number under 2^31, got shape {}", to_string(shape));
    }
  }
}

void check_list(const ConstView& list, std::string_view what, std::int64_t length) {
  if (list.shape != Dims{length}) {
    fail("spmv: expected {} of shape ({},), got {}", what, length, to_string(list.shape));
  }
}

Array integers(const ConstView& list, std::string_view what, std::int64_t length, DType dtype) {
  check_list(list, what, length);
  if (is_float(list.dtype)) {
    fail<TypeError>("spmv: expected integer {}, got {}", what, name_of(list.dtype));
  }
  return convert(list, dtype);
}

Array checked_indices(const ConstView& list, std::int64_t count, std::int64_t limit) {
  Array indices = integers(list, "indices", count, DType::i32);
  const std::span<std::int32_t> values = indices.values<std::int32_t>();
  const auto bad = std::ranges::find_if(values, [&](auto i) { return i < 0 || i >= limit; });
  if (bad != values.end()) {
    fail("spmv: entry {} has index {}, expected 0 to {}", bad - values.begin(), *bad, limit - 1);
  }
  return indices;
}

std::int64_t count_values(const ConstView& values) {
  check_list(values, "values", values.size());
  return values.size();
}

template <class T>
Array gather(const T* values, std::span<const std::int64_t> positions) {
  Array gathered({dtype_of<T>(), {std::ssize(positions)}});
  T* to = gathered.as<T>();
  parallel_pieces(std::ssize(positions), kPiece, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t i = first; i < last; ++i) to[i] = values[positions[i]];
  });
  return gathered;
}

Array gather_values(const ConstView& values, DType dtype, const Array& sources) {
  if (sources.data == nullptr) return convert(values, dtype);
  const Array converted =
      values.dtype == dtype && values.is_dense() ? Array() : convert(values, dtype);
  const void* dense = converted.data != nullptr ? converted.data : values.data;
  return with_float_type(dtype, [&]<class T>() {
    return gather(static_cast<const T*>(dense), sources.values<std::int64_t>());
  });
}

}  // namespace

Csr Csr::from_rows(const Dims& shape, const ConstView& row_starts, const ConstView& columns,
                   const ConstView& values) {
  check_shape(shape);
  const std::int64_t count = count_values(values);
  Csr matrix;
  matrix.shape_ = shape;
  matrix.row_starts_ = integers(row_starts, "index pointers", shape[0] + 1, DType::i64);
  const auto starts = matrix.row_starts();
  if (starts.front() != 0 || starts.back() != count || !std::ranges::is_sorted(starts)) {
    fail("spmv: expected index pointers that rise from 0 to the {} entries", count);
  }
  matrix.columns_ = checked_indices(columns, count, shape[1]);
  matrix.values_ = convert(values, promote(values.dtype));
  return matrix;
}

Csr Csr::from_columns(const Dims& shape, const ConstView& column_starts, const ConstView& rows,
                      const ConstView& values) {
  check_shape(shape);
  return from_rows({shape[1], shape[0]}, column_starts, rows, values).transposed();
}

Csr Csr::from_coordinates(const Dims& shape, const ConstView& rows, const ConstView& columns,
                          const ConstView& values) {
  check_shape(shape);
  const std::int64_t count = count_values(values);
  return group_by_row(shape, checked_indices(rows, count, shape[0]).values<std::int32_t>(),
                      checked_indices(columns, count, shape[1]).values<std::int32_t>(), values);
}

Csr Csr::group_by_row(const Dims& shape, std::span<const std::int32_t> rows,
                      std::span<const std::int32_t> columns, const ConstView& values) {
  Csr matrix;
  matrix.shape_ = shape;
  matrix.row_starts_ = Array({DType::i64, {shape[0] + 1}});
  matrix.sources_ = Array({DType::i64, {std::ssize(rows)}});
  const std::span<std::int64_t> starts = matrix.row_starts_.values<std::int64_t>();
  const std::span<std::int64_t> sources = matrix.sources_.values<std::int64_t>();

  // A counting sort, filled from the back so that it is stable and leaves each row's start.
  std::ranges::fill(starts, 0);
  for (const std::int32_t row : rows) ++starts[row];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (std::int64_t i = std::ssize(rows) - 1; i >= 0; --i) sources[--starts[rows[i]]] = i;

  matrix.columns_ = gather(columns.data(), sources);
  matrix.values_ = gather_values(values, promote(values.dtype), matrix.sources_);
  return matrix;
}

Csr Csr::transposed() const {
  const Array row_of_entry({DType::i32, {entries()}});
  const auto starts = row_starts();
  auto* entry_rows = row_of_entry.as<std::int32_t>();
  for (std::int32_t row = 0; row < rows(); ++row) {
    std::fill(entry_rows + starts[row], entry_rows + starts[row + 1], row);
  }
  Csr matrix =
      group_by_row({cols(), rows()}, columns(), row_of_entry.values<std::int32_t>(), values_);
  if (sources_.data != nullptr) {
    matrix.sources_ = gather(sources_.as<std::int64_t>(), matrix.sources_.values<std::int64_t>());
  }
  return matrix;
}

Csr Csr::with_dtype(DType dtype) const {
  if (dtype != DType::f32 && dtype != DType::f64) {
    fail<TypeError>("spmv: expected float32 or float64, got {}", name_of(dtype));
  }
  Csr matrix = *this;
  if (dtype != this->dtype()) matrix.values_ = convert(values_, dtype);
  return matrix;
}

Csr Csr::with_values(const ConstView& values) const {
  check_list(values, "values", entries());
  if (promote(values.dtype, dtype()) != dtype()) {
    fail<TypeError>("spmv: expected values that fit {}, got {}", name_of(dtype()),
                    name_of(values.dtype));
  }
  Csr matrix = *this;
  matrix.values_ = gather_values(values, dtype(), sources_);
  return matrix;
}

Csr Csr::canonical() const {
  Csr matrix;
  matrix.shape_ = shape_;
  matrix.row_starts_ = Array(row_starts_.spec());
  const Array merged_columns(columns_.spec());
  const Array merged_values(values_.spec());
  const auto starts = row_starts();
  auto* new_starts = matrix.row_starts_.as<std::int64_t>();
  std::int64_t count = 0;
  with_float_type(dtype(), [&]<class T>() {
    auto* to_columns = merged_columns.as<std::int32_t>();
    T* to_values = merged_values.as<T>();
    std::vector<std::pair<std::int32_t, T>> row_entries;
    const auto by_column = [](const auto& a, const auto& b) { return a.first < b.first; };
    for (std::int64_t row = 0; row < rows(); ++row) {
      row_entries.clear();
      for (std::int64_t i = starts[row]; i < starts[row + 1]; ++i) {
        row_entries.emplace_back(columns_.as<std::int32_t>()[i], values_.as<T>()[i]);
      }
      if (!std::ranges::is_sorted(row_entries, by_column)) {
        std::ranges::stable_sort(row_entries, by_column);
      }
      new_starts[row] = count;
      for (const auto& [column, value] : row_entries) {
        if (count > new_starts[row] && to_columns[count - 1] == column) {
          to_values[count - 1] += value;
        } else {
          to_columns[count] = column;
          to_values[count++] = value;
        }
      }
    }
  });
  new_starts[rows()] = count;
  matrix.columns_ = Array(merged_columns, merged_columns.slice(0, 0, count));
  matrix.values_ = Array(merged_values, merged_values.slice(0, 0, count));
  return matrix;
}

}  // namespace ferry
