// A team takes SLICES slices. The work-items of a slice leave each lane's sums in local memory, and
// then add up those of each row.

#define SLICE_ITEMS (TEAM < STEP_LANES ? TEAM : STEP_LANES)

typedef struct __attribute__((aligned(16))) {
  long first_word;
  uint first_step;
  int steps;
  int first_row;
  uchar rows;
  uchar lists_rows;
  uchar spread;
  uchar offset_bytes;
  ushort piece;
  ushort first_piece;
  ushort pieces;
} Slice;

// What an entry is: a block of `width` rows, or a complex number, whose width is 2.
typedef struct {
  int width;
  bool is_complex;
} Cell;

#define WIDEST 3

INLINE int parts_of(Cell cell) { return cell.is_complex ? 2 : cell.width * cell.width; }
// Real numbers in an element of x or y.
INLINE int numbers_of(Cell cell) { return cell.is_complex ? 2 : 1; }

// The part of a cell that multiplies number `column` of x for number `row` of y.
#define COEFFICIENT(cell, part_at, row, column)          \
  (!cell.is_complex ? part_at(row * cell.width + column) \
   : column > row   ? -part_at(1)                        \
                    : part_at(row ^ column))

// One slice's share of the matrix.
typedef struct {
  Cell cell;
  int count;
  global const Step* steps;
  global const uchar* offsets;
  int offset_bytes;
  Values values;
  global const T* table;
} Steps;

#if IS_CPU

// A work-item has a vector of lanes at a time.
#define ITEM_LANES LANES

// A vector of whole numbers as wide as T, for masks.
#define MASK_float int
#define MASK_double long
#define MASK JOIN(MASK_, T)

// Plain loads, which are faster than the gather instructions of most processors.
#define GATHER(Offset) \
  EACH(i, LANES) found[i] = x[((global const Offset*)s->offsets)[slot + i] * numbers]

INLINE Vector gather(const Steps* s, global const T* x, int slot) {
  const long numbers = numbers_of(s->cell);
  if (s->cell.width == 1 && s->offset_bytes == 0) return load_vector(x + slot % STEP_LANES, false);
  T found[LANES];
  if (s->cell.width == 1 && s->offset_bytes == 1) {
    GATHER(uchar);
  } else if (s->offset_bytes == 2) {
    GATHER(ushort);
  } else {
    GATHER(uint);
  }
  return LOAD_UNALIGNED(private, found);
}

// The host gives a CPU no table.
INLINE Vector values_in(Values values, int line, int lane) {
  if (values.line_length == 1) return ((global const T*)values.data)[line];
  global const uchar* first = values.data + (line * STEP_LANES + lane) * (long)values.bytes;
  if (values.bytes == sizeof(T)) return *(global const Vector*)first;
  return JOIN(convert_, WIDE(T))(*(global const WIDE(float)*)first);
}

INLINE void sum_lanes(const Steps* s, global const T* x, int lane, local T* totals) {
  const Cell cell = s->cell;
  MASK lane_bits[LANES];
  EACH(i, LANES) lane_bits[i] = 1U << (lane + i);
  const WIDE(MASK) bits = WIDE(vload)(0, lane_bits);
  Vector sums[WIDEST] = {0, 0, 0};
  for (int step = 0; step < s->count; ++step) {
    const WIDE(MASK) is_entry = (bits & (MASK)s->steps[step].s1) != (MASK)0;
    global const T* first = x + s->steps[step].s0 * (long)numbers_of(cell);
#define PART_AT(part) values_in(s->values, (part) + step * parts_of(cell), lane)
    for (int column = 0; column < cell.width; ++column) {
      const Vector factor = gather(s, first + column, step * STEP_LANES + lane);
      EACH(row, WIDEST) {
        if (row >= cell.width) break;
        sums[row] =
            is_entry ? sums[row] + COEFFICIENT(cell, PART_AT, row, column) * factor : sums[row];
      }
    }
  }
  EACH(row, WIDEST) {
    if (row < cell.width) STORE_UNALIGNED(local, totals + row * STEP_LANES + lane, sums[row]);
  }
}

#else

#define ITEM_LANES 1
#define BATCH 5

// All loads of up to `most` steps are under way before the first is used.
INLINE void add_steps(const Steps* s, global const T* x, int lane, int first, int most, int count,
                      T sums[WIDEST]) {
  const Cell cell = s->cell;
  const int parts = parts_of(cell);
  Step heads[BATCH];
  uint offsets[BATCH];
  Stored stored[2 * WIDEST * WIDEST];
  EACH(i, most) heads[i] = i < count ? (s->steps + first)[i] : (Step)0;
#define LOAD_OFFSETS(Offset)                                                                \
  global const Offset* from = (global const Offset*)s->offsets + first * STEP_LANES + lane; \
  EACH(i, most) offsets[i] = i < count ? from[i * STEP_LANES] : 0
  if (cell.width == 1 && s->offset_bytes == 0) {
    EACH(i, most) offsets[i] = lane;
  } else if (cell.width == 1 && s->offset_bytes == 1) {
    LOAD_OFFSETS(uchar);
  } else if (s->offset_bytes == 2) {
    LOAD_OFFSETS(ushort);
  } else {
    LOAD_OFFSETS(uint);
  }
  load_values(stored, most * parts, count * parts, s->values, first * parts, 1, lane);

  T factors[BATCH][WIDEST];
  EACH(i, most) {
    global const T* element = x + (heads[i].s0 + offsets[i]) * (ulong)numbers_of(cell);
    EACH(column, cell.width) factors[i][column] = heads[i].s1 & 1U << lane ? element[column] : 0;
  }
  T decoded[2 * WIDEST * WIDEST];
  decode_values(decoded, stored, most * parts, s->values, s->table);
#define PART_AT(part) decoded[i * parts + (part)]
  EACH(i, most)
    EACH(row, cell.width)
      EACH(column, cell.width) {
        const T sum = sums[row] + COEFFICIENT(cell, PART_AT, row, column) * factors[i][column];
        sums[row] = heads[i].s1 & 1U << lane ? sum : sums[row];
      }
}

INLINE void sum_lanes(const Steps* s, global const T* x, int lane, local T* totals) {
  const int batch = s->cell.width == 1 ? BATCH : 2;
  T sums[WIDEST] = {0, 0, 0};
  int step = 0;
#pragma unroll 1
  for (; step + batch <= s->count; step += batch) add_steps(s, x, lane, step, batch, batch, sums);
  if (step < s->count) add_steps(s, x, lane, step, batch - 1, s->count - step, sums);
  EACH(row, s->cell.width) totals[row * STEP_LANES + lane] = sums[row];
}

#endif

INLINE void sum_slice(global const Slice* slice, Cell cell, global const Step* steps,
                      global const uint* words, Values values, global const T* table,
                      global const T* x, local T* totals) {
  words += slice->first_word + (slice->lists_rows ? slice->rows : 0);
  const Steps own = {cell,
                     slice->steps,
                     steps + slice->first_step,
                     (global const uchar*)words,
                     slice->offset_bytes,
                     values,
                     table};
#pragma unroll 1
  for (int done = 0; done < STEP_LANES; done += SLICE_ITEMS * ITEM_LANES) {
    sum_lanes(&own, x, done + (uint)get_local_id(0) % SLICE_ITEMS, totals);
  }
}

// `pieces` counts the slices that are pieces, in the whole matrix.
INLINE void store_slice(global const Slice* from, Cell cell, global const uint* words,
                        local const T* totals, global T* y, T alpha, T beta, global T* piece_sums,
                        int pieces) {
  const Slice slice = *from;
#if IS_CPU
  if (cell.width == 1 && slice.rows == STEP_LANES && !slice.lists_rows && beta == 0) {
    EACH(i, STEP_LANES / LANES) {
      store_vector(alpha * LOAD_UNALIGNED(local, totals + i * LANES),
                   y + slice.first_row + i * LANES);
    }
    return;
  }
#endif
#pragma unroll 1
  for (int own = (uint)get_local_id(0) % SLICE_ITEMS; own < slice.rows; own += SLICE_ITEMS) {
    const long row = slice.lists_rows ? words[slice.first_word + own]
                                      : slice.first_row + own * (cell.width / numbers_of(cell));
    for (int i = 0; i < cell.width; ++i) {
      local const T* lanes = totals + i * STEP_LANES + (own << slice.spread);
      T sum = lanes[0];
#pragma unroll 1
      for (int lane = 1; lane < 1 << slice.spread; ++lane) sum += lanes[lane];
      if (slice.pieces > 0) {
        piece_sums[i * pieces + slice.piece] = sum;
      } else {
        STORE(row * numbers_of(cell) + i, sum);
      }
    }
  }
}

// Which of its team's SLICES slices this work-item has.
#define OWN_SLICE ((uint)get_local_id(0) / SLICE_ITEMS)

// The whole team comes here, even those items that have no slice.
#define MULTIPLY_SLICE(has_slice, index, kWidth, kIsComplex)                                  \
  const Cell cell = {kWidth, kIsComplex};                                                     \
  if (has_slice) {                                                                            \
    sum_slice(slices + index, cell, steps, words, VALUES_OF(index, parts_of(cell)), table, x, \
              totals[OWN_SLICE]);                                                             \
  }                                                                                           \
  TEAM_BARRIER;                                                                               \
  if (has_slice) {                                                                            \
    store_slice(slices + index, cell, words, totals[OWN_SLICE], y, alpha, beta,               \
                OWN_PIECE_SUMS, pieces / kWidth);                                             \
  }

#define SLICES_KERNEL(name, kWidth, kIsComplex)                                            \
  KERNEL(SLICES* SLICE_ITEMS)                                                              \
  name(SPMV_PARAMETERS, PACKED_PARAMETERS, global const Slice* restrict slices, int count, \
       PIECE_PARAMETERS) {                                                                 \
    local T totals[SLICES][kWidth * STEP_LANES];                                           \
    OPEN_SPMV;                                                                             \
    const uint index = task * SLICES + OWN_SLICE;                                          \
    MULTIPLY_SLICE(index < count, index, kWidth, kIsComplex)                               \
  }

SLICES_KERNEL(real_slices, 1, false)
SLICES_KERNEL(complex_slices, 2, true)
SLICES_KERNEL(block2_slices, 2, false)
SLICES_KERNEL(block3_slices, 3, false)
