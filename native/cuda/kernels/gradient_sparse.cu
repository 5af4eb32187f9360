// The loss and gradient of sparse rows, in one pass.
//
// The gradient is summed in integers. `model` has each feature's coefficients and then its scale.

// GROUP lanes take a row. `partials` has a row for each warp: the slopes' sum, the loss, the extra
// term.
extern "C" __global__ void __launch_bounds__(BLOCK, BLOCKS_AT_ONCE)
    sparse_single(const __grid_constant__ Chunks chunks, unsigned width, unsigned,
                  const double2* __restrict__ model, const double* __restrict__ intercepts,
                  Origin origin, Fixed* __restrict__ gradients, unsigned copies, double*,
                  double* __restrict__ partials, unsigned is_first) {
  // The values that a lane keeps in registers for the gradient. It reads further ones again.
  constexpr unsigned KEPT = 4;
  const unsigned lane = threadIdx.x % WARP, member = lane % GROUP;
  const unsigned warp = (blockIdx.x * BLOCK + threadIdx.x) / WARP;
  Fixed* gradient = gradients + size_t{warp % copies} * width;
  const size_t apart = size_t{copies} * width;
  double slopes = 0.0, loss = 0.0, extra = 0.0;

  for (unsigned index = warp; index < chunks.tiles; index += gridDim.x * (BLOCK / WARP)) {
    const Tile tile(chunks, index, WARP / GROUP);
    if (tile.is_empty()) continue;
    const Chunk& chunk = tile.chunk;
    const unsigned row = min(tile.first_row + lane / GROUP, chunk.rows - 1);
    const bool is_real = tile.first_row + lane / GROUP < chunk.rows;
    const SparseRow<CENTRED> entries(chunk, row, origin);
    const unsigned begin = entries.begin + member, end = is_real ? entries.end : 0;
    const double label = chunk.label(row), weight = chunk.weight(row);

    unsigned kept_columns[KEPT];
    double kept[KEPT], margin = 0.0;
#pragma unroll
    for (unsigned k = 0; k < KEPT; k++) {
      unsigned at = begin + k * GROUP;
      const Entry entry = at < end ? entries.entry(at, true) : Entry{};
      kept_columns[k] = entry.column;
      kept[k] = entry.value;
    }
#pragma unroll
    for (unsigned k = 0; k < KEPT; k++) {
      double2 feature = __ldg(model + kept_columns[k]);
      margin += kept[k] * feature.x;
      kept[k] *= feature.y;
    }
    for (unsigned at = begin + KEPT * GROUP; at < end; at += GROUP) {
      const Entry entry = entries.entry(at);
      margin += entry.value * model[entry.column].x;
    }

    margin = sum_lanes<1, GROUP>(margin) + *intercepts;
    if (OFFSETS) margin += chunk.offset(row);
    const Term own = is_real ? term(margin, label, weight, intercepts + 1) : Term{};
    if (member == 0) {
      loss += own.loss;
      extra += own.extra;
      slopes += own.slope;
    }
#pragma unroll
    for (unsigned k = 0; k < KEPT; k++) {
      if (kept[k] != 0.0) add_fixed<FINE>(gradient + kept_columns[k], own.slope * kept[k], apart);
    }
    for (unsigned at = begin + KEPT * GROUP; at < end; at += GROUP) {
      const Entry entry = entries.entry(at);
      add_fixed<FINE>(gradient + entry.column, own.slope * (entry.value * model[entry.column].y),
                      apart);
    }
  }
  slopes = sum_lanes(slopes);
  loss = sum_lanes(loss);
  extra = sum_lanes(extra);
  if (lane == 0) {
    add_partial(partials + 3 * warp, slopes, is_first);
    add_partial(partials + 3 * warp + 1, loss, is_first);
    add_partial(partials + 3 * warp + 2, extra, is_first);
  }
}

// A warp takes a row: GROUP lanes across the sets, and the groups along the values. `all_margins`
// has room for each warp's. `partials` has a row for each warp: the slopes' sums, the loss, and 0.
extern "C" __global__ void __launch_bounds__(BLOCK, BLOCKS_AT_ONCE)
    sparse_multinomial(const __grid_constant__ Chunks chunks, unsigned width, unsigned sets,
                       const double* __restrict__ model, const double* __restrict__ intercepts,
                       Origin origin, Fixed* __restrict__ gradients, unsigned copies,
                       double* all_margins, double* __restrict__ partials, unsigned is_first) {
  const unsigned lane = threadIdx.x % WARP, member = lane % GROUP;
  const unsigned warp = (blockIdx.x * BLOCK + threadIdx.x) / WARP;
  Fixed* gradient = gradients + size_t{warp % copies} * width * sets;
  const size_t apart = size_t{copies} * width * sets;
  double* margins = all_margins + size_t{warp} * sets;
  double* partial = partials + size_t{warp} * (sets + 2);
  if (is_first) {
    for (unsigned set = lane; set < sets; set += WARP) partial[set] = 0.0;
    if (lane == 0) partial[sets + 1] = 0.0;
  }
  double loss = 0.0;

  for (unsigned index = warp; index < chunks.tiles; index += gridDim.x * (BLOCK / WARP)) {
    const Tile tile(chunks, index, 1);
    if (tile.is_empty()) continue;
    const Chunk& chunk = tile.chunk;
    const SparseRow<CENTRED> entries(chunk, tile.first_row, origin);
    const unsigned begin = entries.begin + lane / GROUP, end = entries.end;
    const double label = chunk.label(tile.first_row), weight = chunk.weight(tile.first_row);
    auto feature = [&](Entry entry) { return model + size_t{entry.column} * (sets + 1); };

    // A set's margin is written and settled by the lane with the set's number, modulo the warp.
    double largest = __longlong_as_double(0xfff0000000000000ull);
    for (unsigned first_set = 0; first_set < sets; first_set += GROUP) {
      const unsigned set = min(first_set + member, sets - 1);
      double margin = 0.0;
#pragma unroll 4
      for (unsigned at = begin; at < end; at += WARP / GROUP) {
        const Entry entry = entries.entry(at);
        margin += entry.value * feature(entry)[set];
      }
      margin = sum_lanes<GROUP>(margin) + intercepts[set];
      largest = fmax(largest, margin);
      if (first_set + lane < sets) margins[set] = margin;
    }
    for (unsigned bit = 1; bit < GROUP; bit *= 2) {
      largest = fmax(largest, __shfl_xor_sync(ALL_LANES, largest, bit));
    }
    double total = 0.0;
    for (unsigned set = lane; set < sets; set += WARP) {
      if (set == label) loss += weight * (largest - margins[set]);
      total += margins[set] = exp(margins[set] - largest);
    }
    total = sum_lanes(total);
    if (lane == 0) loss += weight * log(total);
    for (unsigned set = lane; set < sets; set += WARP) {
      margins[set] = margins[set] * (weight / total) - (set == label ? weight : 0.0);
      partial[set] += margins[set];
    }
    __syncwarp();

    for (unsigned set = member; set < sets; set += GROUP) {
      const double slope = margins[set];
#pragma unroll 4
      for (unsigned at = begin; at < end; at += WARP / GROUP) {
        const Entry entry = entries.entry(at);
        add_fixed<FINE>(gradient + entry.column * sets + set,
                        slope * (entry.value * feature(entry)[sets]), apart);
      }
    }
    __syncwarp();
  }
  loss = sum_lanes(loss);
  if (lane == 0) add_partial(partial + sets, loss, is_first);
}
