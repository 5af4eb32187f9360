// Sums each cluster's dense rows, and the tallies of either kind. A block looks for the rows of one
// cluster, so its sums have one owner and a fixed order, and need no atomics.

constexpr unsigned WARPS = BLOCK / WARP;
// The columns and the rows of a tile that each lane takes.
constexpr unsigned COLUMNS_EACH = BLOCK / WARP;
constexpr unsigned ROWS_EACH = 4;
constexpr unsigned TALLIES = 3;

// A block for each cluster, in each band of BLOCK of the `summed` columns, in each of `splits`
// shares of the tiles. `partials` has all the sums for each share.
extern "C" __global__ void __launch_bounds__(BLOCK, BLOCKS_AT_ONCE)
    gather(const __grid_constant__ Chunks chunks, unsigned summed, unsigned count,
           const double* __restrict__ offsets, Found found, unsigned splits,
           double* __restrict__ partials, unsigned is_first) {
  __shared__ double by_warp[WARPS][BLOCK + TALLIES];
  const unsigned lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
  const unsigned cluster = blockIdx.x % count, split = blockIdx.x / count % splits;
  const unsigned first_column = blockIdx.x / count / splits * BLOCK;

  double sums[COLUMNS_EACH] = {}, tallies[TALLIES] = {};
  for (unsigned index = split * WARPS + warp; index < chunks.tiles; index += splits * WARPS) {
    const Tile tile(chunks, index, ROWS_EACH * WARP);
    const Chunk& chunk = tile.chunk;
    unsigned members = 0;
#pragma unroll
    for (unsigned r = 0; r < ROWS_EACH; r++) {
      const unsigned at = r * WARP + lane;
      const bool is_real = tile.first_row + at < chunk.rows;
      members |= (is_real && __ldg(found.centres + tile.first_slot + at) == cluster) << r;
    }
    for (unsigned r = 0; r < ROWS_EACH; r++) {
      for (unsigned lanes = __ballot_sync(ALL_LANES, members >> r & 1); lanes; lanes &= lanes - 1) {
        const unsigned at = r * WARP + __ffs(lanes) - 1, row = tile.first_row + at;
        const VALUE* values = chunk.dense_values() + size_t{row} * summed;
        VALUE stored[COLUMNS_EACH];
#pragma unroll
        for (unsigned c = 0; c < COLUMNS_EACH; c++) {
          const unsigned column = first_column + c * WARP + lane;
          stored[c] = column < summed ? __ldcs(values + column) : 0;
        }
        const double factor = summed > 0 ? __ldg(found.factors + tile.first_slot + at) : 0.0;
        const double weight = chunk.weight(row);
        tallies[0] += weight;
        tallies[1] += 1.0;
        tallies[2] += weight * __ldg(found.distances + tile.first_slot + at);
#pragma unroll
        for (unsigned c = 0; c < COLUMNS_EACH; c++) {
          const unsigned column = first_column + c * WARP + lane;
          if (column < summed) sums[c] += factor * (stored[c] + offsets[column]);
        }
      }
    }
  }

#pragma unroll
  for (unsigned c = 0; c < COLUMNS_EACH; c++) by_warp[warp][c * WARP + lane] = sums[c];
#pragma unroll
  for (unsigned t = 0; t < TALLIES; t++) {
    if (lane == 0) by_warp[warp][BLOCK + t] = tallies[t];
  }
  __syncthreads();
  auto add = [&](unsigned from, unsigned to) {
    double sum = 0.0;
    for (unsigned each = 0; each < WARPS; each++) sum += by_warp[each][from];
    add_partial(partials + size_t{split} * count * (summed + TALLIES) + to, sum, is_first);
  };
  if (first_column + threadIdx.x < summed) {
    add(threadIdx.x, cluster * summed + first_column + threadIdx.x);
  }
  if (first_column == 0 && threadIdx.x < TALLIES) {
    add(BLOCK + threadIdx.x, count * summed + cluster * TALLIES + threadIdx.x);
  }
}
