// The nearest centres of sparse rows, and the sums of each cluster's rows, in integers.

// The centres that a lane takes in one sweep over a row.
constexpr unsigned EACH = 4;

// A warp takes a row, with its lanes across the centres. With no copies, nothing is summed.
extern "C" __global__ void __launch_bounds__(BLOCK)
    nearest(const __grid_constant__ Chunks chunks, unsigned width, unsigned count,
            unsigned is_cosine, const double* __restrict__ model,
            const double* __restrict__ offsets, Found found, Fixed* __restrict__ all_sums,
            unsigned copies) {
  const unsigned lane = threadIdx.x % WARP, warp = (blockIdx.x * BLOCK + threadIdx.x) / WARP;
  const double *scales = model + count, *by_feature = scales + width;

  for (unsigned index = warp; index < chunks.tiles; index += gridDim.x * (BLOCK / WARP)) {
    const Tile tile(chunks, index, 1);
    if (tile.is_empty()) continue;
    const Chunk& chunk = tile.chunk;
    const unsigned begin = __ldg(chunk.pointers() + tile.first_row);
    const unsigned end = __ldg(chunk.pointers() + tile.first_row + 1);
    const VALUE* values = chunk.sparse_values();
    const unsigned* columns = chunk.columns();

    Best best;
    double squares = 0.0;
    for (unsigned first_centre = 0; first_centre < count; first_centre += EACH * WARP) {
      double products[EACH] = {};
      for (unsigned first = begin; first < end; first += WARP) {
        const unsigned at = min(first + lane, end - 1), own_column = __ldg(columns + at);
        const double own = first + lane < end ? __ldg(values + at) + offsets[own_column] : 0.0;
        if (first_centre == 0) squares += own * own;
#pragma unroll 4
        for (unsigned source = 0; source < min(WARP, end - first); source++) {
          const double value = __shfl_sync(ALL_LANES, own, source);
          const double* parts = by_feature + __shfl_sync(ALL_LANES, own_column, source) * count;
#pragma unroll
          for (unsigned c = 0; c < EACH; c++) {
            const unsigned centre = first_centre + c * WARP + lane;
            if (centre < count) products[c] += value * __ldg(parts + centre);
          }
        }
      }
#pragma unroll
      for (unsigned c = 0; c < EACH; c++) {
        const unsigned centre = first_centre + c * WARP + lane;
        if (centre < count) best.consider(model[centre] - 2.0 * products[c], centre);
      }
    }
    best.share<WARP>();
    squares = sum_lanes(squares);
    if (lane == 0) {
      found.distances[tile.first_slot] = distance_of(best.score, squares, is_cosine);
      found.centres[tile.first_slot] = best.centre;
    }
    if (copies == 0) continue;

    const double factor = chunk.weight(tile.first_row) * row_scale(squares, is_cosine);
    Fixed* sums = all_sums + (size_t{warp % copies} * count + best.centre) * width;
    for (unsigned at = begin + lane; at < end; at += WARP) {
      const unsigned column = __ldg(columns + at);
      add_fixed(sums + column, factor * (__ldg(values + at) + offsets[column]) * scales[column]);
    }
  }
}

// Sums the copies of the integer sums, and undoes each feature's scale.
extern "C" __global__ void unscale(const Fixed* __restrict__ sums, unsigned copies, unsigned count,
                                   unsigned width, const double* __restrict__ model,
                                   double* __restrict__ totals) {
  const unsigned index = blockIdx.x * BLOCK + threadIdx.x;
  if (index >= count) return;
  const double sum = sum_copies(sums + index, copies, count);
  totals[index] = sum == 0 ? 0.0 : sum / model[count / width + index % width];
}
