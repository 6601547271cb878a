// A work-item keeps ITEM_ROWS x ITEM_VECTORS vectors of C in registers. Its team, DOWN x ACROSS,
// makes one tile from TILE_ROWS rows of A and TILE_VECTORS vectors in each row of B.
//
// In float32, NVIDIA's compiler takes 128 registers for this. With one more, which a small edit can
// cause, a compute unit holds one team in place of two: time bench/clblast.py after any change.

#define ITEMS (DOWN * ACROSS)
#define TILE_ROWS (DOWN * ITEM_ROWS)
#define TILE_VECTORS (ACROSS * ITEM_VECTORS)

typedef Vector Sums[ITEM_ROWS][ITEM_VECTORS];
#define EACH_SUM(i, j) EACH(i, ITEM_ROWS) EACH(j, ITEM_VECTORS)

// Pairs of items share a column, and pairs of pairs a row: a GPU serves such reads at once.
INLINE int item_row(void) {
  const uint item = get_local_id(0);
  return (item % 2 + item / (2 * ACROSS) * 2) * ITEM_ROWS;
}

// The first of an item's vectors in a row, which lie ACROSS apart.
INLINE int item_vector(void) { return (uint)get_local_id(0) / 2 % ACROSS; }

#if IS_CPU

#define STAGE_VECTORS 1

// A and B lie in panels. The caches do what local memory would.
INLINE void multiply_tile(Sums sums, const Product* p, long top, long left, local Vector* unused) {
  global const T* a = element(p->a, top, 0);
  global const Vector* b = (global const Vector*)element(p->b, 0, left);
  for (long step = 0; step < p->k; ++step, a += TILE_ROWS, b += TILE_VECTORS) {
    EACH_SUM(i, j) sums[i][j] += a[i] * b[j];
  }
}

#else

// A and B lie in aligned rows. A stage is DEPTH steps of K from both, whose vectors divide evenly
// among the team.
#define A_VECTORS (DEPTH * TILE_ROWS / LANES)
#define B_VECTORS (DEPTH * TILE_VECTORS)
#define STAGE_VECTORS (A_VECTORS + B_VECTORS)
#define ITEM_COLS (ITEM_VECTORS * LANES)

// An item's factors for one step.
typedef struct {
  T a[ITEM_ROWS];
  T b[ITEM_COLS];
} Factors;

INLINE Factors factors_at(local const Vector* stage, int step) {
  local const Vector* a = stage + item_row() / LANES;
  local const Vector* b = stage + A_VECTORS + item_vector();
  Factors factors;
  EACH(i, ITEM_ROWS / LANES) WIDE(vstore)(a[step * TILE_ROWS / LANES + i], i, factors.a);
  EACH(j, ITEM_VECTORS) WIDE(vstore)(b[step * TILE_VECTORS + j * ACROSS], j, factors.b);
  return factors;
}

// Back and forth, so that each product shares a factor with the one before, which a GPU then need
// not read from its registers again.
INLINE void add_products(Sums sums, Factors factors) {
  EACH(i, ITEM_ROWS) {
    EACH(turn, ITEM_COLS) {
      const int j = i & 1 ? ITEM_COLS - 1 - turn : turn;
      ((T*)sums[i])[j] += factors.a[i] * factors.b[j];
    }
  }
}

// The row of a stage's `v`th vector of A, and its place there. Four neighbours share a row. As both
// are bit fields of `v`, an item's number and a multiple of ITEMS can be placed one by one.
#define A_ROW(v) ((v) / 4 % TILE_ROWS)
#define A_VECTOR(v) ((v) % 4 + (v) / (4 * TILE_ROWS) * 4)

// Where an item's first vector of a stage lies in A or B.
typedef struct {
  global const Vector* first;
  // From row to row.
  long stride;
  // The rows of A, or the vectors of B, that follow within the tile and the matrix. Those past
  // the matrix repeat its last, and give results that are not stored.
  uint following;
} Cursor;

INLINE void fetch(Vector part[STAGE_VECTORS / ITEMS], Cursor a, Cursor b) {
  EACH(i, A_VECTORS / ITEMS) {
    const uint v = i * ITEMS;
    part[i] = a.first[min(A_ROW(v), a.following) * a.stride + A_VECTOR(v)];
  }
  EACH(i, B_VECTORS / ITEMS) {
    const uint v = i * ITEMS;
    part[A_VECTORS / ITEMS + i] =
        b.first[v / TILE_VECTORS * b.stride + min(v % TILE_VECTORS, b.following)];
  }
}

// Both come to lie step by step, so A's vectors are taken apart.
INLINE void put(const Vector part[STAGE_VECTORS / ITEMS], local Vector* stage) {
  const uint item = get_local_id(0);
  local T* a = (local T*)stage + (A_VECTOR(item) * LANES * TILE_ROWS + A_ROW(item));
  local Vector* b = stage + A_VECTORS + item;
  EACH(i, A_VECTORS / ITEMS) EACH(lane, LANES) {
    const uint v = i * ITEMS;
    a[(A_VECTOR(v) * LANES + lane) * TILE_ROWS + A_ROW(v)] = ((const T*)(part + i))[lane];
  }
  EACH(i, B_VECTORS / ITEMS) b[i * ITEMS] = part[A_VECTORS / ITEMS + i];
}

// While one stage is multiplied from local memory, the next is on its way to registers. Products
// lag a step behind their loads, so that there is work at hand after each barrier.
INLINE void multiply_tile(Sums sums, const Product* p, long top, long left, local Vector* stages) {
  if (p->k == 0) return;
  const uint item = get_local_id(0);
  const uint last_row = min(p->m - top, (long)TILE_ROWS) - 1;
  const uint last_vector = min(divide_up(p->n - left, LANES), (long)TILE_VECTORS) - 1;
  const uint row = min(A_ROW(item), last_row);
  const uint vector = min(item % TILE_VECTORS, last_vector);
  Cursor a = {(global const Vector*)element(p->a, top + row, 0) + A_VECTOR(item),
              p->a.row_stride / LANES, last_row - row};
  Cursor b = {(global const Vector*)element(p->b, item / TILE_VECTORS, left) + vector,
              p->b.row_stride / LANES, last_vector - vector};
  Vector part[STAGE_VECTORS / ITEMS];
  fetch(part, a, b);
  Factors factors = {{0}, {0}};
  for (int rounds = p->k / DEPTH; rounds > 0; --rounds) {
    local Vector* stage = stages + (rounds & 1) * STAGE_VECTORS;
    put(part, stage);
    // The last round fetches its own stage again, which costs less than a branch.
    a.first += rounds > 1 ? DEPTH / LANES : 0;
    b.first += rounds > 1 ? DEPTH * b.stride : 0;
    fetch(part, a, b);
    // The global fence keeps a compiler from putting those loads off until after the products.
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    EACH(step, DEPTH) {
      const Factors next = factors_at(stage, step);
      add_products(sums, factors);
      factors = next;
    }
  }
  add_products(sums, factors);
}

#endif

// `sums` are already multiplied by alpha.
INLINE void store_sums(const Product* p, long row, long col, Sums sums) {
  const int apart = ACROSS * LANES;
  if (row + ITEM_ROWS <= p->m && is_whole_vector(p, col + (ITEM_VECTORS - 1) * apart)) {
    if (p->beta != 0) {
      EACH_SUM(i, j) sums[i][j] += p->beta * addend_at(p, row + i, col + j * apart);
    }
    if (rectifies(p)) {
      EACH_SUM(i, j) RECTIFY(p, sums[i][j]);
    }
    EACH_SUM(i, j) store_vector(sums[i][j], element(p->c, row + i, 0) + col + j * apart);
    return;
  }
  // Through a copy in memory, so that the code for ragged ends need not be unrolled.
  Vector copy[ITEM_ROWS * ITEM_VECTORS];
  EACH_SUM(i, j) copy[i * ITEM_VECTORS + j] = sums[i][j];
#pragma unroll 1
  for (int i = 0; i < ITEM_ROWS * ITEM_VECTORS; ++i) {
    store_results(p, row + i / ITEM_VECTORS, col + i % ITEM_VECTORS * apart, copy[i]);
  }
}

KERNEL(ITEMS) register_tiles(PRODUCT_PARAMETERS) {
  local Vector stages[2 * STAGE_VECTORS];
  OPEN_PRODUCT;
  // Tiles go down bands of rows, whose part of A stays in the cache.
  const uint down = divide_up(m, TILE_ROWS);
  const uint band_tiles = BAND * (uint)divide_up(n, TILE_VECTORS * LANES);
  const uint band = product.group / band_tiles;
  const uint height = min((uint)BAND, down - band * BAND);
  const long top = (band * BAND + product.group % band_tiles % height) * (long)TILE_ROWS;
  const long left = product.group % band_tiles / height * (long)(TILE_VECTORS * LANES);

  Sums sums;
  EACH_SUM(i, j) sums[i][j] = 0;
  multiply_tile(sums, &product, top, left, stages);
  // Scaled here, the sums leave their registers, which then need not form aligned vectors. That
  // lets a GPU's compiler keep each in another register bank than its factor.
  EACH_SUM(i, j) sums[i][j] *= alpha;
  product.alpha = 1;
  store_sums(&product, top + item_row(), left + item_vector() * LANES, sums);
}
