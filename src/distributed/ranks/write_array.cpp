#include "distributed/ranks/collectives.hpp"
#include "ferry/distributed_files.hpp"
#include "io/formats.hpp"
#include "runtime/host_convert.hpp"

namespace ferry::distributed {
namespace {

namespace fs = std::filesystem;

/// What rank 0 holds of the result, besides its own part.
constexpr std::int64_t kWrittenAtOnce = 4 << 20;

/// Some rows of the whole result, on rank 0. The others get none.
Array gather_rows(const Ranks& ranks, const ConstView& own, std::span<const Block> blocks,
                  const Block& band) {
  const auto part_of = [&](const Block& block, std::int64_t origin) {
    const Range rows = common(band.rows, block.rows);
    return Range{rows.count == 0 ? 0 : rows.first - origin, rows.count};
  };
  const Block& mine = blocks[ranks.rank()];
  Exchange exchange;
  exchange.send(0, part_of(mine, mine.rows.first).of(own));
  std::vector<Array> pieces;
  for (int peer = 0; peer < ranks.size() && ranks.rank() == 0; ++peer) {
    const Spec piece{own.dtype, {part_of(blocks[peer], 0).count, blocks[peer].cols.count}};
    exchange.receive(peer, pieces.emplace_back(piece));
  }
  exchange.run(ranks);
  if (ranks.rank() > 0) return {};
  const Array rows({own.dtype, band.shape()});
  for (int peer = 0; peer < ranks.size(); ++peer) {
    const Block place{part_of(blocks[peer], band.rows.first), blocks[peer].cols};
    convert_on_host(pieces[peer], place.of(rows));
  }
  return rows;
}

void write_blocks(const Ranks& ranks, const fs::path& path, const ConstView& own,
                  const Placement& placement, ArrayFormat format) {
  const Dims& shape = placement.whole;
  ranks.agree("the array to write", fingerprint({element_count(shape), static_cast<int>(own.dtype),
                                                 static_cast<int>(format)}));
  const std::vector<Block> blocks = all_gather(ranks, placement.block);
  Block all;
  std::int64_t covered = 0;
  for (const Block& block : blocks) {
    all = {{0, std::max(all.rows.count, block.rows.end())},
           {0, std::max(all.cols.count, block.cols.end())}};
    covered += element_count(block.shape());
  }
  if (covered != element_count(shape) || covered != element_count(all.shape())) {
    fail("{}: the ranks' blocks do not make up an array of shape {}", path.native(),
         to_string(shape));
  }
  if (format != ArrayFormat::npy && format != ArrayFormat::text) {
    const Array whole = gather_rows(ranks, own, blocks, all);
    if (ranks.rank() == 0) ferry::write_array(path, whole.reshaped(shape), format);
    return;
  }
  std::optional<OutputFile> file;
  if (ranks.rank() == 0) file.emplace(path);
  if (file && format == ArrayFormat::npy) formats::write_npy_header(*file, {own.dtype, shape});
  const std::int64_t at_once = kWrittenAtOnce / (all.cols.count * size_of(own.dtype) + 1) + 1;
  for (std::int64_t first = 0; first < all.rows.count && covered > 0; first += at_once) {
    const Array rows =
        gather_rows(ranks, own, blocks, {common(all.rows, {first, at_once}), all.cols});
    if (!file) continue;
    if (format == ArrayFormat::npy) {
      file->write(rows.data, rows.bytes());
    } else {
      formats::write_text(*file, shape.rank() < 2 ? rows.reshaped({rows.size()}) : View(rows));
    }
  }
  if (file) file->commit();
}

}  // namespace

void write_array(const Ranks& ranks, const fs::path& path, const ConstView& own,
                 const Placement& placement, ArrayFormat format) {
  ranks.together([&] {
    if (own.device || !own.is_dense() || own.size() != element_count(placement.block.shape())) {
      fail("{}: expected a dense host array that fills a block of shape {}, got shape {}",
           path.native(), to_string(placement.block.shape()), to_string(own.shape));
    }
    write_blocks(ranks, path, own.reshaped(placement.block.shape()), placement, format);
  });
}

}  // namespace ferry::distributed
