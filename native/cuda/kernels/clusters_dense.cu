// The nearest centres of dense rows. Distances live only in registers: a warp takes STRIPS times 16
// rows, and sweeps over their columns once for every BANDS times 8 centres.

constexpr unsigned DEPTH = 16;
constexpr unsigned PITCH = DEPTH + 4;
constexpr unsigned CENTRES = 8 * BANDS;
constexpr unsigned LANE_ROWS = 2 * STRIPS;
constexpr unsigned STAGED_EACH = (CENTRES * DEPTH + BLOCK - 1) / BLOCK;

// A warp measures one row again from its differences to some centres.
__device__ Best search_exactly(const VALUE* row, unsigned width, const double* offsets,
                               const double* centres, unsigned begin, unsigned end) {
  Best best;
  for (unsigned centre = begin; centre < end; centre++) {
    double sum = 0.0;
#pragma unroll 4
    for (unsigned column = threadIdx.x % WARP; column < width; column += WARP) {
      double difference =
          (row[column] + offsets[column]) - centres[size_t{centre} * width + column];
      sum += difference * difference;
    }
    best.consider(sum_lanes(sum), centre);
  }
  return best;
}

// A block for each tile.
extern "C" __global__ void __launch_bounds__(BLOCK, BLOCKS_AT_ONCE)
    nearest(const __grid_constant__ Chunks chunks, unsigned width, unsigned count,
            unsigned is_cosine, const double* __restrict__ model,
            const double* __restrict__ offsets, Found found, Fixed*, unsigned) {
  // The centres' columns for two steps.
  __shared__ double staged[2][CENTRES][PITCH];
  const Tile tile(chunks, blockIdx.x, BLOCK / WARP * 8 * LANE_ROWS);
  if (tile.is_empty()) return;
  const Chunk& chunk = tile.chunk;
  const double* centres = model + count + width;
  const unsigned lane = threadIdx.x % WARP, major = lane / 4, minor = lane % 4;
  const unsigned warp_row = tile.first_row + threadIdx.x / WARP * 8 * LANE_ROWS;
  // A row beyond the end reads the last one again.
  auto values_of = [&](unsigned row) {
    return chunk.dense_values() + size_t{min(row, chunk.rows - 1)} * width;
  };
  const VALUE* rows[LANE_ROWS];
#pragma unroll
  for (unsigned r = 0; r < LANE_ROWS; r++) rows[r] = values_of(warp_row + 8 * r + major) + minor;

  VALUE next[DEPTH / 4][LANE_ROWS];
  double next_offsets[DEPTH / 4], next_staged[STAGED_EACH];
  auto load = [&](unsigned first_centre, unsigned first_column) {
#pragma unroll
    for (unsigned k = 0; k < DEPTH / 4; k++) {
      const unsigned column = first_column + 4 * k;
      const bool is_real = column + minor < width;
      next_offsets[k] = is_real ? offsets[column + minor] : 0.0;
#pragma unroll
      for (unsigned r = 0; r < LANE_ROWS; r++) next[k][r] = is_real ? __ldg(rows[r] + column) : 0;
    }
#pragma unroll
    for (unsigned s = 0; s < STAGED_EACH; s++) {
      const unsigned centre = first_centre + (s * BLOCK + threadIdx.x) / DEPTH;
      const unsigned column = first_column + threadIdx.x % DEPTH;
      next_staged[s] = centre < count && column < width ? centres[centre * width + column] : 0.0;
    }
  };

  Best best[LANE_ROWS];
  double squares[LANE_ROWS] = {};
  load(0, 0);
  for (unsigned first_centre = 0, turn = 0; first_centre < count; first_centre += CENTRES) {
    double products[STRIPS][BANDS][2][2] = {};
    for (unsigned first_column = 0; first_column < width; first_column += DEPTH, turn ^= 1) {
      double z[DEPTH / 4][STRIPS][2];
#pragma unroll
      for (unsigned k = 0; k < DEPTH / 4; k++) {
#pragma unroll
        for (unsigned r = 0; r < LANE_ROWS; r++) {
          const double value = z[k][r / 2][r % 2] = next[k][r] + next_offsets[k];
          if (first_centre == 0) squares[r] += value * value;
        }
      }
#pragma unroll
      for (unsigned s = 0; s < STAGED_EACH; s++) {
        const unsigned centre = (s * BLOCK + threadIdx.x) / DEPTH;
        if (centre < CENTRES) staged[turn][centre][threadIdx.x % DEPTH] = next_staged[s];
      }
      __syncthreads();
      const bool is_last = first_column + DEPTH >= width;
      if (!is_last || first_centre + CENTRES < count) {
        load(first_centre + (is_last ? CENTRES : 0), is_last ? 0 : first_column + DEPTH);
      }
#pragma unroll
      for (unsigned k = 0; k < DEPTH / 4; k++) {
#pragma unroll
        for (unsigned b = 0; b < BANDS; b++) {
          const double part = staged[turn][8 * b + major][4 * k + minor];
#pragma unroll
          for (unsigned s = 0; s < STRIPS; s++) multiply_add(z[k][s], part, products[s][b]);
        }
      }
    }
#pragma unroll
    for (unsigned c = 0; c < 2 * BANDS; c++) {
      const unsigned centre = first_centre + c / 2 * 8 + minor * 2 + c % 2;
      const double norm = centre < count ? model[centre] : HUGE_DISTANCE;
#pragma unroll
      for (unsigned r = 0; r < LANE_ROWS; r++) {
        best[r].consider(norm - 2.0 * products[r / 2][c / 2][r % 2][c % 2], centre);
      }
    }
  }

#pragma unroll
  for (unsigned r = 0; r < LANE_ROWS; r++) {
    best[r].share<4>();
    const double length = sum_lanes<1, 4>(squares[r]);
    const unsigned row = warp_row + 8 * r + major;
    const bool is_writer = minor == 0 && row < chunk.rows;
    double distance = distance_of(best[r].score, length, is_cosine);
    unsigned centre = min(best[r].centre, count - 1);
    // The rule of Doubt.
    const bool is_doubted = is_writer && !is_cosine && distance < 1e-4 * length;
    const bool is_close = best[r].second - best[r].score < 1e-12 * length;
    for (unsigned lanes = __ballot_sync(ALL_LANES, is_doubted); lanes; lanes &= lanes - 1) {
      const unsigned owner = __ffs(lanes) - 1;
      const unsigned begin = __shfl_sync(ALL_LANES, is_close ? 0 : centre, owner);
      const unsigned end = __shfl_sync(ALL_LANES, is_close ? count : centre + 1, owner);
      const VALUE* values = values_of(warp_row + 8 * r + owner / 4);
      const Best exact = search_exactly(values, width, offsets, centres, begin, end);
      if (lane == owner) distance = exact.score, centre = exact.centre;
    }
    if (is_writer) {
      const unsigned slot = tile.first_slot + (row - tile.first_row);
      found.distances[slot] = distance;
      found.centres[slot] = centre;
      found.factors[slot] = chunk.weight(row) * row_scale(length, is_cosine);
    }
  }
}
