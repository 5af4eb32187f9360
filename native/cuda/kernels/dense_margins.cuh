// The margins of dense rows, as a matrix product in double precision. A warp works on BANDS times
// 8 sets of coefficients at a time.

constexpr unsigned SETS_AT_ONCE = 8 * BANDS;

// A stored value less its column's origin.
__device__ double centred(double value, Origin origin, unsigned column, unsigned width) {
  return CENTRED && column < width ? value - __ldg(origin.values + column) : value;
}

// A warp takes a tile of 32 rows, and calls store(row in the tile, set, margin) for each margin. A
// row beyond the chunk's end repeats the last one.
template <class Store>
__device__ __forceinline__ void dense_margins(const Tile& tile, unsigned width, unsigned sets,
                                              const double* __restrict__ model,
                                              const double* __restrict__ intercepts, Origin origin,
                                              Store store) {
  const unsigned major = threadIdx.x % WARP / 4, minor = threadIdx.x % 4;
  const Chunk& chunk = tile.chunk;
  const VALUE* rows[4];
#pragma unroll
  for (unsigned r = 0; r < 4; r++) {
    rows[r] =
        chunk.dense_values() + size_t{min(tile.first_row + r * 8 + major, chunk.rows - 1)} * width;
  }

  for (unsigned first_set = 0; first_set < sets; first_set += SETS_AT_ONCE) {
    double sums[4][BANDS][2] = {};
    for (unsigned first_column = 0; first_column < width; first_column += 16) {
      VALUE x[4][4];
#pragma unroll
      for (unsigned k = 0; k < 4; k++) {
        unsigned column = first_column + k * 4 + minor;
#pragma unroll
        for (unsigned r = 0; r < 4; r++) x[k][r] = column < width ? __ldg(rows[r] + column) : 0;
      }
#pragma unroll
      for (unsigned k = 0; k < 4; k++) {
#pragma unroll
        for (unsigned b = 0; b < BANDS; b++) {
          unsigned column = first_column + k * 4 + minor, set = first_set + b * 8 + major;
          double coefficient = column < width && set < sets ? model[column * sets + set] : 0.0;
#pragma unroll
          for (unsigned r = 0; r < 4; r++) {
            multiply_add(centred(x[k][r], origin, column, width), coefficient, sums[r][b]);
          }
        }
      }
    }
#pragma unroll
    for (unsigned s = 0; s < 2 * BANDS; s++) {
      unsigned set = first_set + s / 2 * 8 + minor * 2 + s % 2;
      if (set >= sets) continue;
#pragma unroll
      for (unsigned r = 0; r < 4; r++) {
        store(r * 8 + major, set, sums[r][s / 2][s % 2] + intercepts[set]);
      }
    }
  }
}
