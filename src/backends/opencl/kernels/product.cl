// What all kernels for `c = rectify(alpha * a * b + beta * addend)` share; product.hpp has the
// host's side. Each matrix of the stack, and each slice of K, has a run of groups to itself.

#define PRODUCT_PARAMETERS                                                                  \
  MATRICES(a), MATRICES(b), MATRICES(addend), MATRICES(c), long m, long n, long k, T alpha, \
      T beta, int activation, T slope, long slice_length, int slices, int groups

typedef struct {
  Matrix a;
  Matrix b;
  Matrix addend;
  Matrix c;
  long m;
  long n;
  long k;
  T alpha;
  T beta;
  int activation;
  T slope;
  // This group's number within its run.
  uint group;
} Product;

// Declares `product`, this group's matrix and slice. Each slice has a `c` of its own.
#define OPEN_PRODUCT                                           \
  const uint run = (uint)get_group_id(0) / groups;             \
  const uint matrix = run / slices;                            \
  const long first_k = (run - matrix * slices) * slice_length; \
  Product product = {MATRIX_OF(a, matrix),                     \
                     MATRIX_OF(b, matrix),                     \
                     MATRIX_OF(addend, matrix),                \
                     MATRIX_OF(c, run),                        \
                     m,                                        \
                     n,                                        \
                     min(slice_length, k - first_k),           \
                     alpha,                                    \
                     beta,                                     \
                     activation,                               \
                     slope,                                    \
                     (uint)get_group_id(0) - run * groups};    \
  product.a.data += first_k * product.a.col_stride;            \
  product.b.data += first_k * product.b.row_stride

#if IS_FLOAT
#define IS_NEGATIVE(value) ((value) < (T)0)
#else
#define IS_NEGATIVE(value) ((value) > (T)INT_MAX)
#endif

// On a sum, or a vector of sums. A NaN stays a NaN.
#define RECTIFY(p, value) \
  value = IS_NEGATIVE(value) ? (p->activation == RELU ? (T)0 : p->slope * value) : value

#define FINISH(p, value, addend)                 \
  value *= p->alpha;                             \
  if (p->beta != 0) value += p->beta * (addend); \
  if (rectifies(p)) RECTIFY(p, value)

INLINE bool rectifies(const Product* p) {
  return p->activation == RELU || p->activation == LEAKY_RELU;
}

INLINE void store_result(const Product* p, long row, long col, T sum) {
  if (row >= p->m || col >= p->n) return;
  FINISH(p, sum, *element(p->addend, row, col));
  *element(p->c, row, col) = sum;
}

// Whether LANES neighbours in a row lie side by side, and within C.
INLINE bool is_whole_vector(const Product* p, long col) {
  return col + LANES <= p->n && p->c.col_stride == 1 && p->addend.col_stride == 1;
}

INLINE Vector addend_at(const Product* p, long row, long col) {
  return load_vector(element(p->addend, row, 0) + col, false);
}

// LANES neighbours in a row.
INLINE void store_results(const Product* p, long row, long col, Vector sums) {
  if (row >= p->m) return;
  if (is_whole_vector(p, col)) {
    FINISH(p, sums, addend_at(p, row, col));
    store_vector(sums, element(p->c, row, col));
    return;
  }
  T lanes[LANES];
  WIDE(vstore)(sums, 0, lanes);
#pragma unroll 1
  for (int i = 0; i < LANES; ++i) store_result(p, row, col + i, lanes[i]);
}

// Adds the `count` slices that an earlier kernel left, each dense, in `parts`.
KERNEL(GROUP) sum_slices(PRODUCT_PARAMETERS, global const T* parts, int count) {
  OPEN_PRODUCT;
  const long at = product.group * (long)GROUP + get_local_id(0);
  if (at >= m * n) return;
  parts += matrix * (count * m * n) + at;
  T sum = 0;
#pragma unroll 8
  for (int i = 0; i < count; ++i) sum += parts[i * m * n];
  const long row = at / n;
  store_result(&product, row, at - row * n, sum);
}
