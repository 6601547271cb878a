#include "ferry/generate.hpp"

#include <bit>
#include <vector>

#include "runtime/fail.hpp"
#include "runtime/parallel.hpp"
#include "workloads/random.hpp"

namespace ferry::generate {

Csr stencil(std::int64_t side, DType dtype, std::uint64_t seed) {
  constexpr std::int64_t kLargestSide = 1290;  // Its cube is just under 2^31.
  if (side < 1 || side > kLargestSide) {
    fail("expected a stencil side from 1 to {}, got {}", kLargestSide, side);
  }
  const std::int64_t rows = side * side * side;
  const std::int64_t along_axis = 3 * side - 2;
  const Array columns({DType::i32, {along_axis * along_axis * along_axis}});
  std::vector<std::int64_t> starts{0};
  std::int64_t count = 0;
  for (std::int64_t row = 0; row < rows; ++row) {
    for (int neighbour = 0; neighbour < 27; ++neighbour) {
      const std::int64_t z = row / (side * side) + neighbour / 9 - 1;
      const std::int64_t y = row / side % side + neighbour / 3 % 3 - 1;
      const std::int64_t x = row % side + neighbour % 3 - 1;
      if (std::min({x, y, z}) < 0 || std::max({x, y, z}) >= side) continue;
      columns.as<std::int32_t>()[count++] = static_cast<std::int32_t>((z * side + y) * side + x);
    }
    starts.push_back(count);
  }
  return Csr::from_rows({rows, rows}, starts, columns, random({dtype, {count}}, seed));
}

Csr power_law(std::int64_t rows, DType dtype, std::uint64_t seed) {
  if (rows < 1 || rows > std::numeric_limits<std::int32_t>::max()) {
    fail("expected from 1 to 2^31 - 1 rows, got {}", rows);
  }
  const Spec indices{DType::i32, {16 * rows}};
  const Array from(indices);
  const Array to(indices);
  const auto levels = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(rows - 1)));
  // Multiplying by a prime above any row count renumbers the vertices, so that the popular ones
  // are scattered as in real graphs.
  const auto scattered = [&](std::int64_t vertex) {
    return static_cast<std::int32_t>(vertex * 2654435761 % rows);
  };
  parallel_pieces(from.size(), 1 << 16, [&](std::int64_t first, std::int64_t last) {
    Random source(~seed, first);
    for (std::int64_t entry = first; entry < last;) {
      std::int64_t row = 0;
      std::int64_t column = 0;
      for (int level = 0; level < levels; ++level) {
        // The quadrants' shares are 57, 19, 19 and 5 per cent.
        const std::int64_t draw = source.below(100);
        row = 2 * row + (draw >= 76 ? 1 : 0);
        column = 2 * column + ((draw >= 57 && draw < 76) || draw >= 95 ? 1 : 0);
      }
      if (row >= rows || column >= rows) continue;
      from.as<std::int32_t>()[entry] = scattered(row);
      to.as<std::int32_t>()[entry++] = scattered(column);
    }
  });
  return Csr::from_coordinates({rows, rows}, from, to, random({dtype, indices.shape}, seed))
      .canonical();
}

}  // namespace ferry::generate
