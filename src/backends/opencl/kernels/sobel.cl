// The arithmetic and the parameters that all steps of the Sobel ladder share.

// On a window w[row][column] of pixels, or of vectors of pixels.
#define SMOOTH(a, b, c) ((a) + (c) + (short)2 * (b))
#define GX(w) (SMOOTH(w[0][2], w[1][2], w[2][2]) - SMOOTH(w[0][0], w[1][0], w[2][0]))
#define GY(w) SMOOTH(w[2][0] - w[0][0], w[2][1] - w[0][1], w[2][2] - w[0][2])
#define SQUARED_LENGTH(gx, gy) ((gx) * (gx) + (gy) * (gy))

// What is truncated to give the pixel. OpenCL's sqrt may be 3 ulp off, so a whole root gets a lift:
// less than the 1/510 by which any other root under 255 misses the next whole number.
#define LIFT 0x1p-10f
#define LEVEL(root, scale) min((root) * (scale) + LIFT, 255.0f)

INLINE uchar edge_of(short w[3][3], float scale) {
  const float gx = GX(w);
  const float gy = GY(w);
  return convert_uchar(LEVEL(sqrt(SQUARED_LENGTH(gx, gy)), scale));
}

// The part of one image that a group or a work-item filters.
typedef struct {
  Matrix image;
  Matrix edges;
  int height;
  int width;
  // How far a window starts above and to the left of its pixel.
  int reach;
  int top;
  int left;
  int rows;
  int cols;
} Tile;

#define SOBEL_PARAMETERS \
  MATRICES(image), MATRICES(edges), int height, int width, int reach, float scale, int tiles
#define TILE(index, rows, cols)                                                                \
  tile_at(image_buffer, image_layout, edges_buffer, edges_layout, height, width, reach, index, \
          rows, cols)

// Tiles are numbered along the rows of each image in turn.
INLINE Tile tile_at(MATRICES(image), MATRICES(edges), int height, int width, int reach, uint index,
                    int rows, int cols) {
  const uint across = (width + cols - 1U) / cols;
  const uint down = (height + rows - 1U) / rows;
  const uint band = index / across;
  const uint layer = band / down;
  const int top = (band - layer * down) * rows;
  const int left = (index - band * across) * cols;
  const Tile tile = {
      MATRIX_OF(image, layer), MATRIX_OF(edges, layer), height, width, reach, top, left,
      min(rows, height - top), min(cols, width - left)};
  return tile;
}

// Row `y` and column `x` of the tile's windows, with the image's border replicated.
INLINE global const uchar* image_row(const Tile* tile, int y) {
  return tile->image.data +
         clamp(tile->top + y - tile->reach, 0, tile->height - 1) * tile->image.row_stride;
}

INLINE int image_column(const Tile* tile, int x) {
  return clamp(tile->left + x - tile->reach, 0, tile->width - 1);
}

INLINE global uchar* edges_row(const Tile* tile, int y) {
  return tile->edges.data + (tile->top + y) * tile->edges.row_stride + tile->left;
}

// For the native kernel: the left and the right 2 x 2 box of 16 windows, in two of their rows. A
// pixel counts as BOX_UNIT.
typedef struct {
  float16 left;
  float16 right;
} Boxes;
