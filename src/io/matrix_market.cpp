#include <algorithm>
#include <limits>
#include <vector>

#include "io/formats.hpp"
#include "io/matrix_market_entries.hpp"
#include "runtime/complex.hpp"
#include "workloads/spmv/csr_builder.hpp"

namespace ferry::formats {
namespace {

using namespace market;

void read_banner(Lines& lines, Header& header) {
  lines.next('\n');
  if (const std::string_view name = lines.word(); !lower_case(name).ends_with("%matrixmarket")) {
    lines.fail("expected a blank after %%MatrixMarket, found {}", shown(name));
  }
  const auto keyword = [&](std::string_view what, std::initializer_list<std::string_view> known) {
    std::string word = lower_case(lines.word());
    if (word == "vector") lines.fail("vector Matrix Market files are not supported");
    if (std::ranges::count(known, word) == 0) lines.fail("unknown {} {}", what, shown(word));
    return word;
  };
  keyword("object", {"matrix"});
  header.has_coordinates = keyword("format", {"coordinate", "array"}) == "coordinate";
  const std::string field =
      keyword("field", {"real", "double", "integer", "unsigned-integer", "complex", "pattern"});
  if (field == "complex") header.field = Field::complex;
  if (field == "pattern") header.field = Field::pattern;
  const std::string symmetry =
      keyword("symmetry", {"general", "symmetric", "skew-symmetric", "hermitian"});
  if (symmetry == "symmetric") header.symmetry = Symmetry::symmetric;
  if (symmetry == "skew-symmetric") header.symmetry = Symmetry::skew;
  if (symmetry == "hermitian") header.symmetry = Symmetry::hermitian;
  if (!header.has_coordinates && field == "pattern") lines.fail("an array cannot be a pattern");
}

template <class Value>
Array zeros(const Header& header) {
  Array matrix({dtype_of<Value>(), {header.rows, header.cols}});
  std::ranges::fill(matrix.values<Value>(), Value{0});
  return matrix;
}

template <class Value>
Array read_columns_of(Lines& lines, const Header& header) {
  std::vector<Value> values;
  for (; lines.next('%'); lines.end_line()) {
    if (std::ssize(values) == header.entries) header.refuse_more(lines);
    values.push_back(header.read_value<Value>(lines));
  }
  if (std::ssize(values) < header.entries) header.refuse_few(lines, std::ssize(values));
  if (header.symmetry == Symmetry::general) {
    return convert(ConstView(values.data(), {header.cols, header.rows}).transposed(),
                   dtype_of<Value>());
  }
  Array matrix = zeros<Value>(header);
  auto value = values.begin();
  const int below = header.symmetry == Symmetry::skew ? 1 : 0;
  for (std::int64_t column = 0; column < header.cols; ++column) {
    for (std::int64_t row = column + below; row < header.rows; ++row) {
      matrix.as<Value>()[column * header.cols + row] = header.mirrored(*value);
      matrix.as<Value>()[row * header.cols + column] = *value++;
    }
  }
  return matrix;
}

Array read_columns(Lines& lines, const Header& header) {
  return header.field == Field::complex ? read_columns_of<std::complex<double>>(lines, header)
                                        : read_columns_of<double>(lines, header);
}

}  // namespace

Header market::read_header(Lines& lines) {
  Header header;
  read_banner(lines, header);
  if (!lines.next('%')) lines.fail("the file ends before its size line");
  const auto length = [&](std::string_view what) {
    const std::int64_t value = lines.integer(what);
    if (value < 0 || value > std::numeric_limits<std::int32_t>::max()) {
      lines.fail("expected {} from 0 to 2^31 - 1, found {}", what, value);
    }
    return value;
  };
  header.rows = length("a number of rows");
  header.cols = length("a number of columns");
  if (header.has_coordinates) {
    header.entries = lines.integer("a number of entries");
    if (header.entries < 0) lines.fail("expected a number of entries, found {}", header.entries);
  } else {
    const int diagonal = header.symmetry == Symmetry::skew ? -1 : 1;
    header.entries = header.symmetry == Symmetry::general
                         ? header.rows * header.cols
                         : header.rows * (header.rows + diagonal) / 2;
  }
  lines.end_line();
  if (header.symmetry != Symmetry::general && header.rows != header.cols) {
    lines.fail("a symmetric matrix must be square, found {} x {}", header.rows, header.cols);
  }
  return header;
}

bool is_matrix_market(std::string_view text) {
  const std::size_t percent = text.find_first_not_of(" \t\r\n");
  const std::size_t name = text.find_first_not_of('%', percent);
  return name != std::string_view::npos && name > percent &&
         lower_case(text.substr(name, 12)) == "matrixmarket";
}

Csr read_matrix_market_sparse(Lines& lines, TextSource& source, Warnings* warnings) {
  const Header header = read_header(lines);
  if (header.has_coordinates) return read_coordinates(header, lines, source, warnings);
  const Array dense = read_columns(lines, header);
  const CsrBuilder built{dense.shape, Array({DType::i64, {header.rows + 1}}),
                         Array({DType::i32, {dense.size()}}),
                         Array(dense, dense.reshaped({dense.size()}))};
  for (std::int64_t row = 0; auto& start : built.row_starts.values<std::int64_t>()) {
    start = row++ * header.cols;
  }
  for (std::int64_t i = 0; auto& column : built.columns.values<std::int32_t>()) {
    column = static_cast<std::int32_t>(i++ % header.cols);
  }
  return built.finish();
}

Array read_matrix_market_dense(Lines& lines, TextSource& source, Warnings* warnings) {
  const Header header = read_header(lines);
  if (!header.has_coordinates) return read_columns(lines, header);
  const Csr sparse = read_coordinates(header, lines, source, warnings);
  return with_value_type(sparse.dtype(), [&]<class Value>() {
    Array matrix = zeros<Value>(header);
    const auto starts = sparse.row_starts();
    for (std::int64_t row = 0; row < header.rows; ++row) {
      for (std::int64_t i = starts[row]; i < starts[row + 1]; ++i) {
        matrix.as<Value>()[row * header.cols + sparse.columns()[i]] =
            sparse.values().as<Value>()[i];
      }
    }
    return matrix;
  });
}

void write_matrix_market(OutputFile& file, const ConstView& matrix) {
  if (matrix.rank() != 1 && matrix.rank() != 2) {
    fail("Matrix Market holds a vector or a matrix, not shape {}; use .npy",
         to_string(matrix.shape));
  }
  const bool has_parts = is_complex(matrix.dtype);
  const std::string_view real_field = is_float(matrix.dtype) ? "real" : "integer";
  file.write(fmt::format("%%MatrixMarket matrix array {} general\n{} {}\n",
                         has_parts ? "complex" : real_field, matrix.shape[0],
                         matrix.rank() == 2 ? matrix.shape[1] : 1));
  const Array by_columns = convert(matrix.transposed(), matrix.dtype);
  const View list = by_columns.reshaped({matrix.size()});
  write_text(file, has_parts ? parts_of(list) : list);
}

}  // namespace ferry::formats
