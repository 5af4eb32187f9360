// The sums of a Scatter. `model` has the label's origin, and a scale for each feature, for 1 and
// for the label. `offsets` are added to the stored values.

// A block's square of the triangle, and the rows that it takes in one step.
constexpr unsigned SIDE = 64;
constexpr unsigned DEPTH = 16;
// The padding spreads a fragment's loads over all banks.
constexpr unsigned PITCH = SIDE + 4;

__device__ size_t triangle(size_t rows) { return rows * (rows + 1) / 2; }

// The row of a packed lower triangle in which an element lies.
__device__ unsigned row_in_triangle(unsigned index) {
  return (sqrt(8.0 * index + 1.0) - 1.0) / 2.0;
}

// 128 threads for each square, in each of `splits` shares of the tiles. Blocks that run together
// read the same rows. `partials` has all the sums for each share.
extern "C" __global__ void __launch_bounds__(128, SQUARES_AT_ONCE)
    scatter_dense(const __grid_constant__ Chunks chunks, unsigned width,
                  const double* __restrict__ model, const double* __restrict__ offsets,
                  unsigned splits, double* __restrict__ partials, unsigned is_first) {
  // For two steps: the weighted values of the square's rows, and the plain ones of its columns.
  __shared__ double staged[2][2][DEPTH][PITCH];
  const unsigned lane = threadIdx.x % WARP, major = lane / 4, minor = lane % 4;
  const unsigned squares = gridDim.x / splits, split = blockIdx.x / squares;
  const unsigned down = row_in_triangle(blockIdx.x % squares);
  const unsigned firsts[2] = {down * SIDE, unsigned(blockIdx.x % squares - triangle(down)) * SIDE};
  const bool is_diagonal = firsts[0] == firsts[1];
  const unsigned corner[2] = {threadIdx.x / WARP / 2 * WARP, threadIdx.x / WARP % 2 * WARP};
  const bool is_needed =
      firsts[0] + corner[0] < width && firsts[1] + corner[1] <= firsts[0] + corner[0];

  // A thread stages one feature of each side, for every other row. Beyond the width it repeats
  // the last feature, and beyond a chunk's end the last row, with no weight.
  const unsigned own = threadIdx.x % SIDE, half = threadIdx.x / SIDE;
  const unsigned features[2] = {min(firsts[0] + own, width - 1), min(firsts[1] + own, width - 1)};
  const double own_offsets[2] = {offsets[features[0]], offsets[features[1]]};
  VALUE next[2][DEPTH / 2];
  double weight, label;
  auto load = [&](unsigned index) {
    const Tile tile(chunks, index, DEPTH);
    const Chunk& chunk = tile.chunk;
#pragma unroll
    for (unsigned r = 0; r < DEPTH / 2; r++) {
      const size_t row = min(tile.first_row + 2 * r + half, chunk.rows - 1);
      next[0][r] = __ldg(chunk.dense_values() + row * width + features[0]);
      next[1][r] = __ldg(chunk.dense_values() + row * width + features[1]);
    }
    const unsigned row = tile.first_row + lane % DEPTH;
    weight = row < chunk.rows ? chunk.weight(row) : 0.0;
    label = is_diagonal && row < chunk.rows ? chunk.label(row) : 0.0;
  };

  const double label_origin = *model;
  double sums[2][4][2][2] = {}, single = 0.0, labelled = 0.0;
  if (split < chunks.tiles) load(split);
  for (unsigned index = split, turn = 0; index < chunks.tiles; index += splits, turn ^= 1) {
#pragma unroll
    for (unsigned r = 0; r < DEPTH / 2; r++) {
      const unsigned row = 2 * r + half;
      const double weighted = __shfl_sync(ALL_LANES, weight, row) * (next[0][r] + own_offsets[0]);
      staged[turn][0][row][own] = weighted;
      staged[turn][1][row][own] = next[1][r] + own_offsets[1];
      if (is_diagonal) {
        single += weighted;
        labelled += weighted * (__shfl_sync(ALL_LANES, label, row) - label_origin);
      }
    }
    __syncthreads();
    if (index + splits < chunks.tiles) load(index + splits);
    if (!is_needed) continue;
#pragma unroll
    for (unsigned k = 0; k < DEPTH; k += 4) {
      const double* left = &staged[turn][0][k + minor][corner[0] + major];
      const double* right = &staged[turn][1][k + minor][corner[1] + major];
      const double a[2][2] = {{left[0], left[8]}, {left[16], left[24]}};
#pragma unroll
      for (unsigned n = 0; n < 4; n++) {
        const double b = right[8 * n];
        multiply_add(a[0], b, sums[0][n]);
        multiply_add(a[1], b, sums[1][n]);
      }
    }
  }

  double* partial = partials + split * (triangle(width) + 2 * width);
#pragma unroll
  for (unsigned m = 0; m < 4; m++) {
    const unsigned row = firsts[0] + corner[0] + 8 * m + major;
#pragma unroll
    for (unsigned n = 0; n < 8; n++) {
      const unsigned column = firsts[1] + corner[1] + n / 2 * 8 + minor * 2 + n % 2;
      if (row < width && column <= row) {
        add_partial(partial + triangle(row) + column, sums[m / 2][n / 2][m % 2][n % 2], is_first);
      }
    }
  }
  if (!is_diagonal) return;
  __syncthreads();
  staged[0][0][half][own] = single;
  staged[0][1][half][own] = labelled;
  __syncthreads();
  if (firsts[0] + own < width) {
    add_partial(partial + triangle(width) + half * width + firsts[0] + own,
                staged[0][half][0][own] + staged[0][half][1][own], is_first);
  }
}

// A warp takes a row, and its lanes share out the pairs of the row's values.
extern "C" __global__ void __launch_bounds__(BLOCK)
    scatter_sparse(const __grid_constant__ Chunks chunks, unsigned width,
                   const double* __restrict__ model, const double* __restrict__ offsets,
                   unsigned copies, Fixed* __restrict__ all_sums, unsigned) {
  const unsigned lane = threadIdx.x % WARP, warp = (blockIdx.x * BLOCK + threadIdx.x) / WARP;
  const double* scales = model + 1;
  Fixed* pairs = all_sums + warp % copies * (triangle(width) + 2 * width);
  Fixed* singles = pairs + triangle(width);

  for (unsigned index = warp; index < chunks.tiles; index += gridDim.x * (BLOCK / WARP)) {
    const Tile tile(chunks, index, 1);
    if (tile.is_empty()) continue;
    const Chunk& chunk = tile.chunk;
    const unsigned begin = __ldg(chunk.pointers() + tile.first_row);
    const unsigned end = __ldg(chunk.pointers() + tile.first_row + 1);
    const double weight = chunk.weight(tile.first_row);
    const double label = (chunk.label(tile.first_row) - *model) * scales[width + 1];
    const VALUE* values = chunk.sparse_values();
    const unsigned* columns = chunk.columns();
    auto scaled = [&](unsigned at, unsigned column) {
      return (__ldg(values + at) + offsets[column]) * scales[column];
    };

    for (unsigned first = begin; first < end; first += WARP) {
      const unsigned at = min(first + lane, end - 1), column = __ldg(columns + at);
      const double weighted = weight * scaled(at, column);
      if (first + lane < end) {
        add_fixed(singles + column, weighted * scales[width]);
        add_fixed(singles + width + column, weighted * label);
      }
      // A row's columns rise, so the later value's names the row of the triangle.
      for (unsigned later_first = first; later_first < end; later_first += WARP) {
        const unsigned later = min(later_first + lane, end - 1);
        const unsigned later_column = __ldg(columns + later);
        const double later_value = scaled(later, later_column);
        for (unsigned source = 0; source < min(WARP, end - later_first); source++) {
          const unsigned row = __shfl_sync(ALL_LANES, later_column, source);
          const double product = weighted * __shfl_sync(ALL_LANES, later_value, source);
          if (first + lane <= later_first + source)
            add_fixed(pairs + triangle(row) + column, product);
        }
      }
    }
  }
}

// Sums the copies of the integer sums, and undoes the scales of both factors.
extern "C" __global__ void unscale(const Fixed* __restrict__ sums, unsigned copies, unsigned count,
                                   unsigned width, const double* __restrict__ model,
                                   double* __restrict__ totals) {
  const unsigned index = blockIdx.x * BLOCK + threadIdx.x;
  if (index >= count) return;
  const unsigned pairs = triangle(width);
  const unsigned row = index < pairs ? row_in_triangle(index) : width + (index - pairs) / width;
  const unsigned column = index < pairs ? index - triangle(row) : (index - pairs) % width;
  const double sum = sum_copies(sums + index, copies, count);
  totals[index] = sum == 0 ? 0.0 : sum / model[1 + row] / model[1 + column];
}
