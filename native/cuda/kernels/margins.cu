// A linear model's margins for each row. `margins` has `sets` of them for each slot.

// A warp takes a tile of 32 rows.
extern "C" __global__ void __launch_bounds__(BLOCK, BLOCKS_AT_ONCE)
    margins_dense(const __grid_constant__ Chunks chunks, unsigned width, unsigned sets,
                  const double* __restrict__ model, const double* __restrict__ intercepts,
                  Origin origin, unsigned adds_offsets, double* __restrict__ margins) {
  const unsigned warp = (blockIdx.x * BLOCK + threadIdx.x) / WARP;
  for (unsigned index = warp; index < chunks.tiles; index += gridDim.x * (BLOCK / WARP)) {
    const Tile tile(chunks, index, WARP);
    if (tile.is_empty()) continue;
    dense_margins(tile, width, sets, model, intercepts, origin,
                  [&](unsigned row, unsigned set, double margin) {
                    if (tile.first_row + row >= tile.chunk.rows) return;
                    if (adds_offsets) margin += tile.chunk.offset(tile.first_row + row);
                    margins[size_t{tile.first_slot + row} * sets + set] = margin;
                  });
  }
}

// A thread takes one set of one row, so neighbours read a feature's coefficients together.
extern "C" __global__ void __launch_bounds__(BLOCK, BLOCKS_AT_ONCE)
    margins_sparse(const __grid_constant__ Chunks chunks, unsigned width, unsigned sets,
                   const double* __restrict__ model, const double* __restrict__ intercepts,
                   Origin origin, unsigned adds_offsets, double* __restrict__ margins) {
  const size_t count = size_t{chunks.tiles} * sets;
  for (size_t index = blockIdx.x * BLOCK + threadIdx.x; index < count; index += gridDim.x * BLOCK) {
    const Tile tile(chunks, index / sets, 1);
    if (tile.is_empty()) continue;
    const unsigned set = index % sets;
    const SparseRow<CENTRED> entries(tile.chunk, tile.first_row, origin);
    double margin = 0.0;
#pragma unroll 4
    for (unsigned at = entries.begin; at < entries.end; at++) {
      const Entry entry = entries.entry(at);
      margin += entry.value * model[size_t{entry.column} * sets + set];
    }
    margin += intercepts[set];
    margins[index] = adds_offsets ? margin + tile.chunk.offset(tile.first_row) : margin;
  }
}
