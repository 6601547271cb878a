// Each rank parses a stretch of the file, whatever rows its entries belong to.

#include "distributed/ranks/send_to_owners.hpp"
#include "ferry/distributed_files.hpp"
#include "io/formats.hpp"
#include "io/matrix_market_entries.hpp"
#include "io/recognise.hpp"

namespace ferry::distributed {
namespace {

namespace fs = std::filesystem;
using namespace formats::market;

/// An uncompressed Matrix Market file with coordinates, which can be cut between any two lines.
class PlainFile {
 public:
  /// Empty for any other kind of file.
  static std::optional<PlainFile> open(const fs::path& path) {
    std::error_code reported_by_the_reader;
    if (!fs::is_regular_file(path, reported_by_the_reader)) return {};
    PlainFile plain(path);
    if (plain.file_.peek() == formats::kGzipMagic[0]) return {};
    TextSource source(plain.reader({0, plain.size}));
    Lines lines(source);
    if (!formats::is_matrix_market(lines.ahead())) return {};
    plain.header = read_header(lines);
    if (!plain.header.has_coordinates) return {};
    plain.header_lines = lines.number();
    return plain;
  }

  /// The lines that start in this rank's share of the bytes after the header.
  [[nodiscard]] Range stretch(const Ranks& ranks) const {
    std::int64_t body = 0;
    for (std::int64_t line = 0; line < header_lines; ++line) body = line_after(body);
    const Range share = even_share(size - body, ranks);
    const std::int64_t first = line_after(body + share.first - 1);
    return {first, line_after(body + share.end() - 1) - first};
  }

  [[nodiscard]] TextSource::Read reader(Range left) const {
    return [this, left](void* to, std::int64_t wanted) mutable {
      const std::int64_t count = std::min(wanted, left.count);
      file_.read_at(left.first, to, count);
      left = {left.first + count, left.count - count};
      return count;
    };
  }

  std::int64_t size;
  Header header;
  std::int64_t header_lines = 0;

 private:
  explicit PlainFile(const fs::path& path)
      : size(static_cast<std::int64_t>(fs::file_size(path))), file_(path) {}

  /// Where the line after the one that holds this byte starts.
  [[nodiscard]] std::int64_t line_after(std::int64_t offset) const {
    constexpr std::int64_t kAtOnce = 256;
    for (; offset < size; offset += kAtOnce) {
      // One more, to see both letters of a CR LF.
      std::string text(std::min(kAtOnce + 1, size - offset), '\0');
      file_.read_at(offset, text.data(), std::ssize(text));
      const auto end = static_cast<std::int64_t>(text.substr(0, kAtOnce).find_first_of("\r\n"));
      if (end >= 0) return offset + end + (text.compare(end, 2, "\r\n") == 0 ? 2 : 1);
    }
    return size;
  }

  InputFile file_;
};

/// A stretch with a fault is parsed again once it is known what came before it, which gives the
/// message that one process would.
Entries parse_own_stretch(const Ranks& ranks, const PlainFile& file, Warnings* warnings) {
  const Range stretch = file.stretch(ranks);
  const auto parse = [&](const Tally& before) {
    TextSource source(file.reader(stretch), TextSource::of_later_line);
    return read_entries(file.header, source, before);
  };
  Entries own;
  try {
    own = parse({});
  } catch (const InputError&) {
    own.tally.count = -1;
  }
  Tally total{.lines = file.header_lines};
  for (int rank = 0; const Tally& tally : all_gather(ranks, own.tally)) {
    if (tally.count < 0 || total.count + tally.count > file.header.entries) {
      if (rank != ranks.rank()) ranks.agree(kNextCall);
      parse(total);
      fail("the file changed while it was being read");
    }
    total = {total.count + tally.count, total.lines + tally.lines,
             total.above_diagonal + tally.above_diagonal};
    ++rank;
  }
  require_complete(file.header, total, warnings);
  return own;
}

template <class Value>
Csr read_by_stretches(const Ranks& ranks, const PlainFile& file, bool transpose,
                      Warnings* warnings) {
  Entries own = parse_own_stretch(ranks, file, warnings);
  const auto list = [&](const auto& emit) {
    for (const Array& piece : own.pieces) list_entries<Value>(file.header, piece, emit);
  };
  return send_to_owners<Value>(ranks, {file.header.rows, file.header.cols}, transpose, list,
                               [&] { own = {}; });
}

Csr read_on_first_rank(const Ranks& ranks, const fs::path& path, bool transpose,
                       Warnings* warnings) {
  std::optional<Csr> whole;
  if (ranks.rank() == 0) whole = ferry::read_sparse(path, warnings);
  const Spec spec = all_gather(ranks, whole ? Spec{whole->dtype(), whole->shape()} : Spec{})[0];
  const auto scatter = [&]<class Value>(Value) {
    if (whole) whole = whole->with_dtype(dtype_of<Value>());
    const auto list = [&](const auto& emit) {
      if (!whole) return;
      const auto starts = whole->row_starts();
      const auto columns = whole->columns();
      const auto* values = whole->values().as<Value>();
      for (std::int32_t row = 0; row < spec.shape[0]; ++row) {
        for (std::int64_t i = starts[row]; i < starts[row + 1]; ++i)
          emit(row, columns[i], values[i]);
      }
    };
    return send_to_owners<Value>(ranks, spec.shape, transpose, list, [&] { whole.reset(); });
  };
  return (is_complex(spec.dtype) ? scatter(std::complex<double>()) : scatter(0.0))
      .with_dtype(spec.dtype);
}

}  // namespace

Csr read_sparse(const Ranks& ranks, const fs::path& path, bool transpose, Warnings* warnings) {
  return ranks.together([&] {
    const auto file = within(path.native(), [&] { return PlainFile::open(path); });
    if (std::ranges::count(all_gather(ranks, int{file.has_value()}), 0) > 0) {
      return read_on_first_rank(ranks, path, transpose, warnings);
    }
    ranks.agree(path.native() + ", which differs between them", file->size);
    return within(path.native(), [&] {
      const auto read = file->header.field == Field::complex
                            ? read_by_stretches<std::complex<double>>
                            : read_by_stretches<double>;
      // So that a failure is shared before it is given the file's name, and gets that once.
      return ranks.together([&] { return read(ranks, *file, transpose, warnings); });
    });
  });
}

}  // namespace ferry::distributed
