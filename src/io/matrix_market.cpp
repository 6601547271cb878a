#include <algorithm>
#include <cctype>
#include <limits>
#include <vector>

#include "io/formats.hpp"

namespace ferry::formats {
namespace {

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(letter & 0xff));
  return lower;
}

struct Header {
  bool has_coordinates = false;
  bool has_values = true;
  /// What an entry is multiplied by on the other side of the diagonal; zero for a general matrix.
  int mirror = 0;
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  std::int64_t entries = 0;
};

void read_banner(Lines& lines, Header& header) {
  lines.next('\n');
  lines.word();
  const auto keyword = [&](std::string_view what, std::initializer_list<std::string_view> known) {
    std::string word = lower_case(lines.word());
    if (word == "complex" || word == "hermitian" || word == "vector") {
      lines.fail("{} Matrix Market files are not supported", word);
    }
    if (std::ranges::count(known, word) == 0) lines.fail("unknown {} {}", what, shown(word));
    return word;
  };
  keyword("object", {"matrix"});
  header.has_coordinates = keyword("format", {"coordinate", "array"}) == "coordinate";
  header.has_values =
      keyword("field", {"real", "double", "integer", "unsigned-integer", "pattern"}) != "pattern";
  const std::string symmetry = keyword("symmetry", {"general", "symmetric", "skew-symmetric"});
  if (symmetry != "general") header.mirror = symmetry == "symmetric" ? 1 : -1;
  if (!header.has_coordinates && !header.has_values) lines.fail("an array cannot be a pattern");
}

Header read_header(Lines& lines) {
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
    header.entries = header.mirror == 0 ? header.rows * header.cols
                                        : header.rows * (header.rows + header.mirror) / 2;
  }
  lines.end_line();
  if (header.mirror != 0 && header.rows != header.cols) {
    lines.fail("a symmetric matrix must be square, found {} x {}", header.rows, header.cols);
  }
  return header;
}

/// Calls `read_entry` on each of the lines that the header announces, and on no other.
template <class ReadEntry>
void for_each_entry(Lines& lines, const Header& header, const ReadEntry& read_entry) {
  for (std::int64_t entry = 0; entry < header.entries; ++entry) {
    if (!lines.next('%')) lines.fail("the file ends after {} of {} entries", entry, header.entries);
    read_entry();
    lines.end_line();
  }
  if (lines.next('%')) lines.fail("more entries follow than the {} announced", header.entries);
}

/// Memory grows with the entries found, never on the header's word.
struct Entries {
  std::vector<std::int32_t> rows;
  std::vector<std::int32_t> columns;
  std::vector<double> values;

  void add(std::int64_t row, std::int64_t column, double value) {
    rows.push_back(static_cast<std::int32_t>(row));
    columns.push_back(static_cast<std::int32_t>(column));
    values.push_back(value);
  }
};

Entries read_coordinates(Lines& lines, const Header& header, Warnings* warnings) {
  Entries entries;
  std::int64_t above_diagonal = 0;
  const auto index = [&](std::string_view what, std::int64_t limit) {
    const std::int64_t value = lines.integer(what);
    if (value < 1 || value > limit) {
      lines.fail("expected {} from 1 to {}, found {}", what, limit, value);
    }
    return value - 1;
  };
  for_each_entry(lines, header, [&] {
    const std::int64_t i = index("a row", header.rows);
    const std::int64_t j = index("a column", header.cols);
    const double value = header.has_values ? lines.real("a value") : 1;
    if (header.mirror < 0 && i == j && value != 0) {
      lines.fail("a skew-symmetric matrix has zeros on its diagonal, found {}", value);
    }
    entries.add(i, j, value);
    if (header.mirror == 0 || i == j) return;
    entries.add(j, i, header.mirror * value);
    if (j > i) ++above_diagonal;
  });
  if (above_diagonal > 0 && warnings != nullptr) {
    warnings->push_back(fmt::format(
        "{} entries of a symmetric matrix lie above its diagonal; they are mirrored too",
        above_diagonal));
  }
  return entries;
}

Array zeros(const Header& header) {
  Array matrix({DType::f64, {header.rows, header.cols}});
  std::ranges::fill(matrix.values<double>(), 0);
  return matrix;
}

Array read_columns(Lines& lines, const Header& header) {
  std::vector<double> values;
  for_each_entry(lines, header, [&] { values.push_back(lines.real("a value")); });
  if (header.mirror == 0) {
    return convert(ConstView(values.data(), {header.cols, header.rows}).transposed(), DType::f64);
  }
  Array matrix = zeros(header);
  auto value = values.begin();
  for (std::int64_t column = 0; column < header.cols; ++column) {
    for (std::int64_t row = column + (header.mirror < 0 ? 1 : 0); row < header.rows; ++row) {
      matrix.as<double>()[column * header.cols + row] = header.mirror * *value;
      matrix.as<double>()[row * header.cols + column] = *value++;
    }
  }
  return matrix;
}

}  // namespace

bool is_matrix_market(std::string_view text) {
  const std::size_t percent = text.find_first_not_of(" \t\r\n");
  const std::size_t name = text.find_first_not_of('%', percent);
  return name != std::string_view::npos && name > percent &&
         lower_case(text.substr(name, 12)) == "matrixmarket";
}

Csr read_matrix_market_sparse(Lines& lines, Warnings* warnings) {
  const Header header = read_header(lines);
  Entries entries;
  if (header.has_coordinates) {
    entries = read_coordinates(lines, header, warnings);
  } else {
    const Array dense = read_columns(lines, header);
    for (std::int64_t i = 0; const double value : dense.values<double>()) {
      entries.add(i / header.cols, i % header.cols, value);
      ++i;
    }
  }
  const Csr unsorted = Csr::from_coordinates({header.rows, header.cols}, entries.rows,
                                             entries.columns, entries.values);
  entries = {};
  return unsorted.canonical();
}

Array read_matrix_market_dense(Lines& lines, Warnings* warnings) {
  const Header header = read_header(lines);
  if (!header.has_coordinates) return read_columns(lines, header);
  const Entries entries = read_coordinates(lines, header, warnings);
  Array matrix = zeros(header);
  for (std::size_t i = 0; i < entries.values.size(); ++i) {
    matrix.as<double>()[entries.rows[i] * header.cols + entries.columns[i]] += entries.values[i];
  }
  return matrix;
}

void write_matrix_market(OutputFile& file, const ConstView& matrix) {
  if (matrix.rank() != 1 && matrix.rank() != 2) {
    fail("Matrix Market holds a vector or a matrix, not shape {}; use .npy",
         to_string(matrix.shape));
  }
  file.write(fmt::format("%%MatrixMarket matrix array {} general\n{} {}\n",
                         is_float(matrix.dtype) ? "real" : "integer", matrix.shape[0],
                         matrix.rank() == 2 ? matrix.shape[1] : 1));
  write_text(file, convert(matrix.transposed(), matrix.dtype).reshaped({matrix.size()}));
}

}  // namespace ferry::formats
