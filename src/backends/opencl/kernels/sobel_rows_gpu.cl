// How a GPU loads, adds and stores the rows of a strip, for sobel_native.cl. It would take vload16
// and vstore16 byte by byte, so it moves aligned words and shifts them.
//
// Every strip lies within the image. Where fewer than 16 columns are left, the last strip starts
// that much further left, and its `cols` last columns are its own.

#define BOX_UNIT 4
#define AHEAD(aligned) ((aligned) ? 4 : 2)

// The words around the 18 pixels under a row's windows.
typedef struct {
  uint words[7];
  // Bytes before the first pixel.
  uint skipped;
} Span;

// The word, or the words, that start `bytes` into `low`, which goes on in `high`.
#define SHIFTED(Type, low, high, bytes) convert_##Type(upsample(high, low) >> 8 * (bytes))

// 1 if the windows start left of the image.
INLINE int missing_left(const Tile* strip) { return strip->left < strip->reach; }

// How many of the 17th and 18th pixel lie within the image.
INLINE int present_right(const Tile* strip) {
  return min(2, strip->width - strip->left - 16 + strip->reach);
}

// Only words with a pixel of the row in them are loaded. Buffers end on a whole uint2.
INLINE Span load_span(const Tile* strip, global const uchar* own, bool aligned) {
  if (aligned) {
    global const uint* words = (global const uint*)own;
    const uint4 body = *(global const uint4*)own;
    const uint before = missing_left(strip) < strip->reach ? words[-1] : 0;
    const uint after = present_right(strip) == 2 ? words[4] : 0;
    const Span span = {{before, body.s0, body.s1, body.s2, body.s3, after}, 4 - strip->reach};
    return span;
  }
  const uint skipped = (size_t)(own - strip->reach) % 8;
  global const uint2* pairs = (global const uint2*)(own - strip->reach - skipped);
  const uint2 first = skipped + missing_left(strip) < 8 ? pairs[0] : 0;
  const uint2 second = pairs[1];
  const uint2 third = skipped + present_right(strip) > 0 ? pairs[2] : 0;
  const uint last = skipped + present_right(strip) > 8 ? *(global const uint*)(pairs + 3) : 0;
  const Span span = {{first.s0, first.s1, second.s0, second.s1, third.s0, third.s1, last}, skipped};
  return span;
}

// The sums of neighbours in a row, two to a word: from pixels 0 and 2 of each four, from 1 and 3,
// and from pixel 16.
typedef struct {
  uint4 even;
  uint4 odd;
  uint last;
} Pairs;

INLINE Pairs pairs_in(const Tile* strip, Span span, bool aligned) {
  uint words[6];
  EACH(i, 6) {
    words[i] =
        SHIFTED(uint, span.words[i], span.words[i + 1], aligned ? span.skipped : span.skipped % 4);
  }
  EACH(i, 5) words[i] = !aligned && span.skipped >= 4 ? words[i + 1] : words[i];

  // Past the image's sides, its outermost pixels count again.
  words[0] = bitselect(words[0], words[0] >> 8, missing_left(strip) * 0xffU);
  const uint next = present_right(strip) > 0 ? words[4] & 0xff : words[3] >> 24;
  const uint last = present_right(strip) > 1 ? words[4] >> 8 & 0xff : next;

  const uint4 body = (uint4)(words[0], words[1], words[2], words[3]);
  const uint4 even = body & 0x00ff00ffU;
  const uint4 odd = body >> 8 & 0x00ff00ffU;
  const Pairs pairs = {even + odd, odd + SHIFTED(uint4, even, (uint4)(even.s123, next), 2),
                       next + last};
  return pairs;
}

// A GPU's conversions are slow, so each sum is added to the bits of 2^25, which cancels in the
// differences. Those bits lie clear of both sums of a word.
INLINE Boxes boxes_of(Pairs upper, Pairs lower) {
  const uint origin = as_uint(0x1p25f);
  const uint4 even = upper.even + lower.even + origin;
  const uint4 odd = upper.odd + lower.odd + origin;
  uint16 bits;
  bits.s048c = even & (origin | 0xffff);
  bits.s159d = odd & (origin | 0xffff);
  bits.s26ae = (even >> 16) + (origin - (origin >> 16));
  bits.s37bf = (odd >> 16) + (origin - (origin >> 16));
  const float16 left = as_float16(bits);
  const float last = as_float(upper.last + lower.last + origin);
  const Boxes boxes = {left, (float16)(left.s1234, left.s5678, left.s9abc, left.sdef, last)};
  return boxes;
}

// LEVEL for 16 pixels, truncated with no conversion. The last 256 floats up to 1 stand for the
// levels, since a GPU clamps to 1 for free, and rounding to them truncates once a half is taken
// off.
INLINE uint4 levels_of(float16 u, float16 v, float scale) {
  const float step = 0x1p-24f;
  const float black = 1 - 255 * step;
  // Any scale this small gives a black image.
  scale = max(scale, 0x1p-20f);
  // A GPU's sqrt takes three more steps, for subnormals. The tiny term keeps zero from rsqrt.
  const float16 squares = fma(u, u, fma(v, v, 0x1p-60f));
  const float16 roots = fma(squares, rsqrt(squares), (LIFT - 0.5f) / scale);
  const uint16 bits = as_uint16(clamp(fma(roots, scale * step, black), 0.0f, 1.0f));
  return bits.s048c + (bits.s159d << 8) + (bits.s26ae << 16) + (bits.s37bf << 24) -
         as_uint(black) * 0x01010101U;
}

// Stores the aligned words that end within the strip's own columns, and single bytes only at the
// image's sides. `before` is the last four pixels of the strip to the left.
INLINE void store_shifted(const Tile* strip, global uchar* to, uint4 pixels, uint before) {
  const uint lead = (size_t)to % 4;
  const uint overlap = 16 - strip->cols;
  const uint4 earlier = (uint4)(before << 8 * overlap, pixels.s012);
  const uint4 shifted = SHIFTED(uint4, earlier, pixels, 4 - lead);
  const uint words[4] = {shifted.s0, shifted.s1, shifted.s2, shifted.s3};
  const uint first = ((strip->left == 0 ? 3 : overlap) + lead) / 4;
  EACH(i, 4) if (i >= first)((global uint*)(to - lead))[i] = words[i];
  if (strip->left == 0) {
    EACH(x, 3) if (x < -lead % 4) to[x] = pixels.s0 >> 8 * x;
  }
  if (strip->left + 16 == strip->width) {
    EACH(x, 3) if (x < lead) to[15 - x] = pixels.s3 >> 8 * (3 - x);
  }
}

// Unless `aligned`, the whole group calls this, with room for two words an item in `passed`.
INLINE void store_row(const Tile* strip, int y, global uchar* to, float16 u, float16 v, float scale,
                      bool aligned, local uint* passed) {
  const uint4 pixels = levels_of(u, v, scale);
  if (aligned) {
    if (y < strip->rows) *(global uint4*)to = pixels;
    return;
  }
  passed += (y & 1) * STRIP_GROUP + get_local_id(0);
  passed[0] = pixels.s3;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (y < strip->rows) store_shifted(strip, to, pixels, passed[-1]);
}
