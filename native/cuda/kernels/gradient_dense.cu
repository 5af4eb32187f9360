// The loss and gradient of dense rows of any width, for any number of classes, as two matrix
// products in double precision. A warp works on BANDS times 8 sets of coefficients at a time.
//
// Residuals pass from one kernel to the other as [tile][set][row], a tile being 32 rows.

constexpr unsigned SETS_AT_ONCE = 8 * BANDS;

// A stored value less its column's origin.
__device__ double centred(double value, Origin origin, unsigned column, unsigned width) {
  return CENTRED && column < width ? value - __ldg(origin.values + column) : value;
}

// Turns one row's margins, which lie a warp apart, into its residuals. Returns its loss.
__device__ double settle(double* margins, unsigned sets, double label, double weight,
                         const double* intercepts) {
  if (sets == 1) {
    Term term = single_term(*margins, label, weight, intercepts);
    *margins = term.residual;
    return term.loss;
  }
  double largest = margins[0], total = 0.0, shortfall = 0.0;
  for (unsigned set = 1; set < sets; set++) largest = fmax(largest, margins[set * WARP]);
  for (unsigned set = 0; set < sets; set++) {
    double below = margins[set * WARP] - largest;
    if (set == label) shortfall = -below;
    total += margins[set * WARP] = exp(below);
  }
  const double scale = weight / total;
  for (unsigned set = 0; set < sets; set++) {
    margins[set * WARP] = margins[set * WARP] * scale - (set == label ? weight : 0.0);
  }
  return weight * (shortfall + log(total));
}

// A warp for each tile from `begin` to `end`. `losses` has a partial sum for each warp.
extern "C" __global__ void __launch_bounds__(BLOCK, BLOCKS_AT_ONCE)
    dense_residuals(const __grid_constant__ Chunks chunks, unsigned begin, unsigned end,
                    unsigned width, unsigned sets, const double* __restrict__ model,
                    const double* __restrict__ intercepts, Origin origin, double* residuals,
                    double* __restrict__ losses, unsigned is_first) {
  const unsigned lane = threadIdx.x % WARP, major = lane / 4, minor = lane % 4;
  const unsigned warp = (blockIdx.x * BLOCK + threadIdx.x) / WARP;
  double loss = 0.0;
  for (unsigned index = begin + warp; index < end; index += gridDim.x * (BLOCK / WARP)) {
    const Tile tile(chunks, index, WARP);
    if (tile.is_empty()) continue;
    const Chunk& chunk = tile.chunk;
    double* margins = residuals + size_t{index - begin} * sets * WARP;
    // A row beyond the end reads the last one again, and gets no weight.
    auto stored_row = [&](unsigned r) { return min(tile.first_row + r, chunk.rows - 1); };
    const VALUE* rows[4];
#pragma unroll
    for (unsigned r = 0; r < 4; r++) {
      rows[r] = chunk.dense_values() + size_t{stored_row(r * 8 + major)} * width;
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
          margins[set * WARP + r * 8 + major] = sums[r][s / 2][s % 2] + intercepts[set];
        }
      }
    }
    __syncwarp();
    double weight = tile.first_row + lane < chunk.rows ? chunk.weight(stored_row(lane)) : 0.0;
    loss += settle(margins + lane, sets, chunk.label(stored_row(lane)), weight, intercepts);
  }
  loss = sum_lanes(loss);
  if (lane == 0) add_partial(losses + warp, loss, is_first);
}

// A warp for each patch of the gradient, 32 columns by SETS_AT_ONCE, in each of `splits` shares of
// the tiles. The intercept is one more column, of ones. `partials` has a row for each share.
extern "C" __global__ void __launch_bounds__(BLOCK, BLOCKS_AT_ONCE)
    dense_gradient(const __grid_constant__ Chunks chunks, unsigned begin, unsigned end,
                   unsigned width, unsigned sets, Origin origin,
                   const double* __restrict__ residuals, unsigned splits,
                   double* __restrict__ partials, unsigned is_first) {
  const unsigned lane = threadIdx.x % WARP, major = lane / 4, minor = lane % 4;
  const unsigned warp = blockIdx.x * (BLOCK / WARP) + threadIdx.x / WARP;
  const unsigned across = width / WARP + 1, down = (sets + SETS_AT_ONCE - 1) / SETS_AT_ONCE;
  const unsigned split = warp / across / down;
  const unsigned first_column = warp % across * WARP;
  const unsigned first_set = warp / across % down * SETS_AT_ONCE;
  if (split >= splits) return;

  double sums[BANDS][4][2] = {};
  for (unsigned index = begin + split; index < end; index += splits) {
    const Tile tile(chunks, index, WARP);
    if (tile.is_empty()) continue;
    const double* tile_residuals = residuals + size_t{index - begin} * sets * WARP;
    for (unsigned half = 0; half < WARP; half += 16) {
      VALUE x[4][4];
#pragma unroll
      for (unsigned k = 0; k < 4; k++) {
        size_t row = min(tile.first_row + half + k * 4 + minor, tile.chunk.rows - 1);
        const VALUE* values = tile.chunk.dense_values() + row * width;
#pragma unroll
        for (unsigned c = 0; c < 4; c++) {
          unsigned column = first_column + c * 8 + major;
          x[k][c] = column < width ? __ldg(values + column) : 1;
        }
      }
#pragma unroll
      for (unsigned k = 0; k < 4; k++) {
#pragma unroll
        for (unsigned b = 0; b < BANDS; b++) {
          unsigned set = first_set + b * 8 + major;
          double residual = set < sets ? tile_residuals[set * WARP + half + k * 4 + minor] : 0.0;
#pragma unroll
          for (unsigned c = 0; c < 4; c++) {
            const unsigned column = first_column + c * 8 + major;
            multiply_add(residual, centred(x[k][c], origin, column, width), sums[b][c]);
          }
        }
      }
    }
  }

  double* partial = partials + size_t{split} * (width + 1) * sets;
#pragma unroll
  for (unsigned b = 0; b < BANDS; b++) {
#pragma unroll
    for (unsigned c = 0; c < 8; c++) {
      unsigned set = first_set + b * 8 + major;
      unsigned column = first_column + c / 2 * 8 + minor * 2 + c % 2;
      if (set < sets && column <= width) {
        add_partial(partial + column * sets + set, sums[b][c / 2][c % 2], is_first);
      }
    }
  }
}
