// The members that scipy.sparse.save_npz writes, for each of its formats.

#include <vector>

#include "io/formats.hpp"
#include "workloads/spmv/csr_builder.hpp"

namespace ferry::formats {
namespace {

std::int64_t size_of_member(const Npz& archive, const std::string& name) {
  const auto found = archive.specs().find(name);
  if (found == archive.specs().end()) {
    fail("expected a SciPy sparse matrix, but there is no member '{}'", name);
  }
  return element_count(found->second.shape);
}

Array read_member(const Npz& archive, const std::string& name, std::int64_t most) {
  const std::int64_t size = size_of_member(archive, name);
  if (size > most) fail("expected at most {} elements in member '{}', found {}", most, name, size);
  return archive.read(name);
}

/// Entries picked from a dense array of values.
class Picked {
 public:
  explicit Picked(const Array& data) : data_(convert(data, promote(data.dtype))) {}

  [[nodiscard]] bool is_zero(std::int64_t position) const {
    return with_value_type(data_.dtype, [&]<class T>() { return data_.as<T>()[position] == T{0}; });
  }

  void add(std::int64_t row, std::int64_t column, std::int64_t position) {
    rows_.push_back(row);
    columns_.push_back(column);
    const std::byte* value = data_.as<std::byte>() + position * size_of(data_.dtype);
    values_.insert(values_.end(), value, value + size_of(data_.dtype));
  }

  [[nodiscard]] Csr matrix(const Dims& shape) const {
    return Csr::from_coordinates(shape, rows_, columns_,
                                 ConstView(values_.data(), data_.dtype, {std::ssize(rows_)}, {1}));
  }

 private:
  Array data_;
  std::vector<std::int64_t> rows_;
  std::vector<std::int64_t> columns_;
  std::vector<std::byte> values_;
};

Csr from_diagonals(const Dims& shape, const Array& offsets, const Array& data) {
  if (data.rank() != 2 || offsets.shape != Dims{data.shape[0]}) {
    fail("expected a row of data for each offset, found shapes {} and {}", to_string(data.shape),
         to_string(offsets.shape));
  }
  Picked picked(data);
  const Array numbers = convert(offsets, DType::i32);
  for (std::int64_t diagonal = 0; diagonal < data.shape[0]; ++diagonal) {
    for (std::int64_t column = 0; column < std::min(shape[1], data.shape[1]); ++column) {
      const std::int64_t row = column - numbers.as<std::int32_t>()[diagonal];
      const std::int64_t position = diagonal * data.shape[1] + column;
      if (row >= 0 && row < shape[0] && !picked.is_zero(position)) {
        picked.add(row, column, position);
      }
    }
  }
  return picked.matrix(shape);
}

Csr from_blocks(const Dims& shape, const Array& starts, const Array& indices, const Array& data) {
  if (data.rank() != 3 || data.shape[1] == 0 || data.shape[2] == 0) {
    fail("expected data of shape (blocks, rows, columns), found {}", to_string(data.shape));
  }
  const std::int64_t height = data.shape[1];
  const std::int64_t width = data.shape[2];
  if (shape[0] % height != 0 || shape[1] % width != 0) {
    fail("blocks of {} x {} do not fill shape {}", height, width, to_string(shape));
  }
  const Csr blocks = Csr::from_rows({shape[0] / height, shape[1] / width}, starts, indices,
                                    data.at(2, 0).at(1, 0));
  Picked picked(data);
  for (std::int64_t row = 0; row < blocks.rows(); ++row) {
    for (std::int64_t block = blocks.row_starts()[row]; block < blocks.row_starts()[row + 1];
         ++block) {
      for (std::int64_t i = 0; i < height * width; ++i) {
        picked.add(row * height + i / width, blocks.columns()[block] * width + i % width,
                   block * height * width + i);
      }
    }
  }
  return picked.matrix(shape);
}

}  // namespace

Csr sparse_from_scipy(const Npz& archive) {
  const Array letters = convert(read_member(archive, "format", 16), DType::u8);
  const std::string_view format = text_of(letters);
  const Array lengths = convert(read_member(archive, "shape", Dims::kMaxRank), DType::i64);
  if (lengths.size() != 2) fail("expected a 2-D matrix, found {} dimensions", lengths.size());
  const Dims shape{lengths.as<std::int64_t>()[0], lengths.as<std::int64_t>()[1]};
  check_sparse_shape(shape);

  const std::int64_t values = size_of_member(archive, "data");
  const std::string list = format == "dia" ? "offsets" : format == "coo" ? "col" : "indices";
  const Dims& data_shape = archive.specs().at("data").shape;
  const std::int64_t listed = size_of_member(archive, list);
  if (data_shape.rank() == 0 || data_shape[0] != listed) {
    fail("member '{}' has {} elements, but 'data' has shape {}", list, listed,
         to_string(data_shape));
  }
  const auto get = [&](const std::string& name) {
    return read_member(
        archive, name,
        name == "indptr" ? std::max(shape[0], shape[1]) + 1 : std::max(values, listed));
  };
  if (format == "csr") return Csr::from_rows(shape, get("indptr"), get(list), get("data"));
  if (format == "csc") return Csr::from_columns(shape, get("indptr"), get(list), get("data"));
  if (format == "coo") return Csr::from_coordinates(shape, get("row"), get(list), get("data"));
  if (format == "dia") return from_diagonals(shape, get(list), get("data"));
  if (format == "bsr") return from_blocks(shape, get("indptr"), get(list), get("data"));
  fail("unknown SciPy format {}", shown(format));
}

}  // namespace ferry::formats
