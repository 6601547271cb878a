#include "backends/opencl/register_tiles.hpp"

#include <bit>

#include "runtime/arithmetic.hpp"

namespace ferry::opencl {
namespace {

/// Rows of a panel that one group packs.
constexpr std::int64_t kPackDepth = 32;

/// The sizes that product_register_tiles.cl explains.
struct RegisterTiles {
  static constexpr int kItemVectors = 2;

  RegisterTiles(const Limits& limits, DType dtype)
      : lanes(limits.lanes(dtype)),
        across(square_side(limits.team())),
        down(limits.team() / across),
        // A CPU with 64-byte vectors has 32 registers for them, and others may have only 16.
        item_rows(!limits.is_cpu              ? 8
                  : limits.vector_bytes == 64 ? 12
                                              : 6),
        depth(limits.is_cpu || dtype == DType::f64 ? 8 : 16) {}

  [[nodiscard]] std::int64_t rows() const { return down * item_rows; }
  [[nodiscard]] std::int64_t cols() const { return across * kItemVectors * lanes; }

  int lanes;
  int across;
  int down;
  int item_rows;
  int depth;
};

/// `count` rows of a product, from `first`.
Product rows_of(Product product, std::int64_t first, std::int64_t count) {
  product.m = count;
  for (auto* matrices : {&product.a, &product.addend, &product.c}) {
    matrices->data = static_cast<const std::byte*>(matrices->data) +
                     first * matrices->row_stride * size_of(product.dtype);
  }
  return product;
}

/// A stack of matrices, and the memory of its copy if it is one.
struct Operand {
  Matrices<const void> matrices;
  Memory memory = {};
};

/// Copies a stack of `rows` x `cols` matrices in panels of `width` columns, with zeros up to whole
/// panels and to a multiple of `depth` rows. For a GPU, they lie side by side and form whole rows.
/// For a CPU they lie one after another, and the strides are right for each one's first column.
Operand pack(const Kernels& program, const Product& product, const Matrices<const void>& from,
             std::int64_t rows, std::int64_t cols, std::int64_t width, int depth) {
  const std::int64_t count = from.batch_stride == 0 ? 1 : product.batch;
  const std::int64_t panels = divide_up(cols, width);
  const std::int64_t padded_rows = round_up(rows, depth);
  const std::int64_t blocks = divide_up(padded_rows, kPackDepth);
  const std::int64_t elements = panels * width * padded_rows;
  const Memory memory = program.stream.scratch(count * elements * size_of(product.dtype));
  const bool is_cpu = program.limits.is_cpu;
  const Matrices<const void> to{memory.get(), count == 1 ? 0 : elements,
                                is_cpu ? width : panels * width, is_cpu ? padded_rows : 1};
  program.launch("pack_panels", count * panels * blocks,
                 {from.transposed(), to.transposed(), cols, rows, padded_rows,
                  static_cast<int>(width), count_tasks(panels), count_tasks(blocks)});
  return {to, memory};
}

/// Whether a GPU's register tiles can read an operand where it lies.
bool needs_no_copy(const Limits& limits, const Product& product, const RegisterTiles& tiles,
                   const Matrices<const void>& matrices, std::int64_t cols) {
  return !limits.is_cpu && product.k % tiles.depth == 0 && cols % tiles.lanes == 0 &&
         has_aligned_rows(matrices, product.dtype, limits);
}

Operand prepare_a(const Kernels& program, const Product& p, const RegisterTiles& tiles) {
  if (needs_no_copy(program.limits, p, tiles, p.a, p.k)) return {p.a};
  if (!program.limits.is_cpu) {
    const auto width = std::bit_ceil<std::uint64_t>(std::clamp<std::int64_t>(p.k, tiles.depth, 64));
    return pack(program, p, p.a, p.m, p.k, static_cast<std::int64_t>(width), tiles.depth);
  }
  const Operand turned = pack(program, p, p.a.transposed(), p.k, p.m, tiles.rows(), tiles.depth);
  return {turned.matrices.transposed(), turned.memory};
}

Operand prepare_b(const Kernels& program, const Product& p, const RegisterTiles& tiles) {
  if (needs_no_copy(program.limits, p, tiles, p.b, p.n)) return {p.b};
  return pack(program, p, p.b, p.k, p.n, tiles.cols(), tiles.depth);
}

}  // namespace

void include_register_tiles(Source& source, const Limits& limits, DType dtype) {
  const RegisterTiles tiles(limits, dtype);
  source.define("DOWN", tiles.down)
      .define("ACROSS", tiles.across)
      .define("ITEM_ROWS", tiles.item_rows)
      .define("ITEM_VECTORS", RegisterTiles::kItemVectors)
      .define("DEPTH", tiles.depth)
      .define("PACK_DEPTH", kPackDepth)
      .define("BAND", 16)
      .include("product_panels.cl")
      .include("product_register_tiles.cl")
      .needs_local_bytes(2 * tiles.depth * (tiles.rows() + tiles.cols()) * size_of(dtype));
}

void multiply_by_register_tiles(const Kernels& program, const Product& product) {
  const Limits& limits = program.limits;
  const RegisterTiles tiles(limits, product.dtype);
  const Operand a = prepare_a(program, product, tiles);
  const Operand b = prepare_b(program, product, tiles);
  Product packed = product;
  packed.k = round_up(product.k, tiles.depth);
  packed.a = a.matrices;
  packed.b = b.matrices;

  const std::int64_t units = limits.compute_units;
  const std::int64_t across = divide_up(product.n, tiles.cols());
  const auto run = [&](const Product& part) {
    const std::int64_t groups = divide_up(part.m, tiles.rows()) * across;
    launch_product(program, part,
                   {"register_tiles", groups, count_slices(part, groups, 2 * units)});
  };
  // A few tiles more than go evenly among a GPU's units would take as long as one more for each.
  // Launched on their own, their rows are cut into slices that fill the device.
  const std::int64_t down = divide_up(product.m, tiles.rows());
  const std::int64_t leading = down * across / units * units / across;
  const std::int64_t further_tiles = (down - leading) * across;
  const bool has_few_more = leading > 0 && further_tiles > 0 && further_tiles <= 2 * units / 3;
  if (limits.is_cpu || product.batch > 1 || product.k < 256 || !has_few_more) return run(packed);
  const std::int64_t rows = leading * tiles.rows();
  run(rows_of(packed, 0, rows));
  run(rows_of(packed, rows, product.m - rows));
}

}  // namespace ferry::opencl
