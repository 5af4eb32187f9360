// The loss and gradient of dense rows of any width, for any number of classes, as two matrix
// products in double precision.
//
// The rows' slopes pass from one kernel to the other as [tile][set][row], a tile being 32 rows.

// Turns one row's margins, which lie a warp apart, into its slopes. Returns its loss.
__device__ double multinomial(double* margins, unsigned sets, double label, double weight) {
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

// A warp for each tile from `begin` to `end`. `losses` has each warp's loss and extra term.
extern "C" __global__ void __launch_bounds__(BLOCK, BLOCKS_AT_ONCE)
    dense_slopes(const __grid_constant__ Chunks chunks, unsigned begin, unsigned end,
                 unsigned width, unsigned sets, const double* __restrict__ model,
                 const double* __restrict__ intercepts, Origin origin, double* slopes,
                 double* __restrict__ losses, unsigned is_first) {
  const unsigned lane = threadIdx.x % WARP, warp = (blockIdx.x * BLOCK + threadIdx.x) / WARP;
  double loss = 0.0, extra = 0.0;
  for (unsigned index = begin + warp; index < end; index += gridDim.x * (BLOCK / WARP)) {
    const Tile tile(chunks, index, WARP);
    if (tile.is_empty()) continue;
    const Chunk& chunk = tile.chunk;
    double* margins = slopes + size_t{index - begin} * sets * WARP;
    dense_margins(
        tile, width, sets, model, intercepts, origin,
        [=](unsigned row, unsigned set, double margin) { margins[set * WARP + row] = margin; });
    __syncwarp();
    const unsigned row = tile.first_row + lane;
    if (row >= chunk.rows) {
      for (unsigned set = 0; set < sets; set++) margins[set * WARP + lane] = 0.0;
    } else if (sets == 1) {
      const double margin = margins[lane] + (OFFSETS ? chunk.offset(row) : 0.0);
      const Term own = term(margin, chunk.label(row), chunk.weight(row), intercepts + 1);
      margins[lane] = own.slope;
      loss += own.loss;
      extra += own.extra;
    } else {
      loss += multinomial(margins + lane, sets, chunk.label(row), chunk.weight(row));
    }
  }
  loss = sum_lanes(loss);
  extra = sum_lanes(extra);
  if (lane == 0) {
    add_partial(losses + 2 * warp, loss, is_first);
    add_partial(losses + 2 * warp + 1, extra, is_first);
  }
}

// A warp for each patch of the gradient, 32 columns by SETS_AT_ONCE, in each of `splits` shares of
// the tiles. The intercept is one more column, of ones. `partials` has a row for each share.
extern "C" __global__ void __launch_bounds__(BLOCK, BLOCKS_AT_ONCE)
    dense_gradient(const __grid_constant__ Chunks chunks, unsigned begin, unsigned end,
                   unsigned width, unsigned sets, Origin origin, const double* __restrict__ slopes,
                   unsigned splits, double* __restrict__ partials, unsigned is_first) {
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
    const double* tile_slopes = slopes + size_t{index - begin} * sets * WARP;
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
          double slope = set < sets ? tile_slopes[set * WARP + half + k * 4 + minor] : 0.0;
#pragma unroll
          for (unsigned c = 0; c < 4; c++) {
            const unsigned column = first_column + c * 8 + major;
            multiply_add(slope, centred(x[k][c], origin, column, width), sums[b][c]);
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
