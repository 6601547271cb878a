// Copies PACK_DEPTH steps of a panel of `width` rows, with zeros past the matrix. In each step, the
// panel's rows come to lie side by side; the strides of `to` place its first.
KERNEL(TEAM)
pack_panels(MATRICES(from), MATRICES(to), long rows, long depth, long padded_depth, int width,
            int panels, int blocks) {
  const uint index = get_group_id(0);
  const uint panel = index % panels;
  const uint matrix = index / panels / blocks;
  const long first_step = index / panels % blocks * (long)PACK_DEPTH;
  const long first_row = panel * (long)width;
  const Matrix from = MATRIX_OF(from, matrix);
  const Matrix to = MATRIX_OF(to, matrix);

  // An item takes 8 steps of a row, which are one memory transaction if they lie side by side.
  const int steps = min((long)PACK_DEPTH, padded_depth - first_step);
  const int sweeps = max(1, TEAM / width);
  for (int step = get_local_id(0) / width * 8; step < steps; step += sweeps * 8) {
    const long left = depth - first_step - step;
    for (int row = get_local_id(0) % width; row < width; row += TEAM) {
      global const T* source = element(from, first_row + row, first_step + step);
      T values[8];
      if (first_row + row < rows && left >= 8 && from.col_stride == 1 && is_aligned(source)) {
        EACH(i, 8 / LANES) WIDE(vstore)(load_vector(source + i * LANES, true), i, values);
      } else {
        EACH(i, 8) {
          values[i] = first_row + row < rows && i < left ? source[i * from.col_stride] : 0;
        }
      }
      global T* target = element(to, first_row, first_step + step) + row;
      EACH(i, 8) target[i * to.col_stride] = values[i];
    }
  }
}
