// A team takes SLICES tiles of a constant stencil, or as many of the slices that are in no tile.
// A work-item has a row in each slice of its tile.

#if TEAM >= STEP_LANES

#define TILE_SLICES 8
#define WORD_DIAGONALS 4
#define DIAGONAL_BATCH (LANES == 4 ? 4 : 2)

typedef struct __attribute__((aligned(16))) {
  int first_row;
  int slices;
  int diagonals;
} Tile;

INLINE void multiply_tile(global const Tile* record, int room, global const T* x, global T* y,
                          T alpha, T beta) {
  const int lane = (uint)get_local_id(0) % STEP_LANES;
  const Tile tile = *record;
  global const int* columns = (global const int*)(record + 1);
  global const T* values = (global const T*)(columns + room);
  global const uint* masks = (global const uint*)(values + room) + lane;
  T sums[TILE_SLICES];
  EACH(slice, TILE_SLICES) sums[slice] = 0;
  int first = 0;
#pragma unroll 1
  do {
    const uint mask =
        masks[first / WORD_DIAGONALS * STEP_LANES] >> first % WORD_DIAGONALS * TILE_SLICES;
    T factors[DIAGONAL_BATCH][TILE_SLICES];
    EACH(i, DIAGONAL_BATCH) {
      global const T* from = x + lane + columns[first + i];
      EACH(slice, TILE_SLICES) {
        factors[i][slice] = mask >> (i * TILE_SLICES + slice) & 1 ? from[slice * STEP_LANES] : 0;
      }
    }
    EACH(i, DIAGONAL_BATCH) {
      const T value = values[first + i];
      EACH(slice, TILE_SLICES) sums[slice] += value * factors[i][slice];
    }
    first += DIAGONAL_BATCH;
  } while (first < tile.diagonals);
  y += tile.first_row + lane;
  EACH(slice, TILE_SLICES) {
    if (slice < tile.slices) STORE(slice * STEP_LANES, sums[slice]);
  }
}

KERNEL(SLICES* STEP_LANES)
stencil(SPMV_PARAMETERS, PACKED_PARAMETERS, global const Slice* restrict slices,
        global const uint* restrict others, int other_count, global const uint* restrict tiles,
        int tile_count, int tile_words, int room, PIECE_PARAMETERS) {
  local T totals[SLICES][STEP_LANES];
  OPEN_SPMV;
  const uint slice_teams = (other_count + SLICES - 1) / SLICES;
  const uint place = task * SLICES + OWN_SLICE;
  const uint index = place < other_count ? others[place] : 0;
  MULTIPLY_SLICE(place < other_count, index, 1, false)
  const uint own = place - slice_teams * SLICES;
  if (task >= slice_teams && own < tile_count) {
    multiply_tile((global const Tile*)(tiles + (ulong)own * tile_words), room, x, y, alpha, beta);
  }
}

#endif
