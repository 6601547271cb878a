// How a CPU loads, adds and stores the rows of a strip, for sobel_native.cl.

#define BOX_UNIT 1
#define AHEAD(aligned) 1

// One row of a strip's windows: their left, middle and right pixels.
typedef struct {
  uchar16 columns[3];
} Span;

static Span span_at_border(const Tile* strip, global const uchar* own) {
  uchar pixels[18];
  for (int x = 0; x < 18; ++x) pixels[x] = own[image_column(strip, x) - strip->left];
  const Span span = {{vload16(0, pixels), vload16(0, pixels + 1), vload16(0, pixels + 2)}};
  return span;
}

INLINE Span load_span(const Tile* strip, global const uchar* own, bool aligned) {
  if (strip->left == 0 || strip->left + 18 > strip->width) return span_at_border(strip, own);
  Span span;
  EACH(i, 3) span.columns[i] = load_vector(own - strip->reach + i, false);
  return span;
}

// The sums of neighbours in a row.
typedef Boxes Pairs;

INLINE Pairs pairs_in(const Tile* strip, Span span, bool aligned) {
  const float16 middle = convert_float16(span.columns[1]);
  const Pairs pairs = {convert_float16(span.columns[0]) + middle,
                       middle + convert_float16(span.columns[2])};
  return pairs;
}

INLINE Boxes boxes_of(Pairs upper, Pairs lower) {
  const Boxes boxes = {upper.left + lower.left, upper.right + lower.right};
  return boxes;
}

INLINE void store_row(const Tile* strip, int y, global uchar* to, float16 u, float16 v, float scale,
                      bool aligned, local uint* unused) {
  const uchar16 levels = convert_uchar16(LEVEL(sqrt(SQUARED_LENGTH(u, v)), scale));
  if (strip->cols == 16) {
    store_vector(levels, to);
    return;
  }
  uchar pixels[16];
  vstore16(levels, 0, pixels);
#pragma unroll 1
  for (int x = 0; x < strip->cols; ++x) to[x] = pixels[x];
}
