// The loss and gradient of dense rows that have one margin, in one pass over memory.
//
// GROUP threads hold ROWS rows in their registers, each LOADS vectors of VECTOR values of every
// row, from the margins until the gradient. A group is part of a warp, or else the whole block.
// If CENTRED, they hold the origin's values too.

constexpr unsigned ELEMENTS = LOADS * VECTOR;
constexpr unsigned GROUPS = BLOCK / GROUP;
constexpr unsigned WARPS = BLOCK / WARP;
constexpr unsigned GROUP_LANES = GROUP < WARP ? GROUP : WARP;
// The exponentials cost more than the products, so this many lanes each take a different row.
constexpr unsigned SHARERS = GROUP_LANES < ROWS ? GROUP_LANES : ROWS;
constexpr unsigned TURNS = ROWS / SHARERS;

struct alignas(VECTOR * sizeof(VALUE)) Vector {
  VALUE values[VECTOR];
};

// Adding 0 keeps the compiler from holding on to the first widening, in twice the registers.
__device__ double widen_again(VALUE value) { return sizeof(VALUE) == 4 ? value + VALUE{0} : value; }

// `partials` has a row for each block: the gradient, the slopes' sum, the loss, the extra term.
extern "C" __global__ void __launch_bounds__(BLOCK, BLOCKS_AT_ONCE)
    gradient_fused(const __grid_constant__ Chunks chunks, unsigned width,
                   const double* __restrict__ model, const double* __restrict__ intercepts,
                   Origin origin, double* __restrict__ partials, unsigned is_first) {
  const unsigned member = threadIdx.x % GROUP, group = threadIdx.x / GROUP;
  const unsigned lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
  const unsigned sharer = member % SHARERS;
  auto column = [&](unsigned element) {
    return (element / VECTOR * GROUP + member) * VECTOR + element % VECTOR;
  };

  const double intercept = *intercepts;
  double origins[ELEMENTS], coefficients[ELEMENTS], gradient[ELEMENTS] = {};
  double slopes = 0.0, loss = 0.0, extra = 0.0;
#pragma unroll
  for (unsigned e = 0; e < ELEMENTS; e++) {
    coefficients[e] = column(e) < width ? model[column(e)] : 0.0;
    origins[e] = CENTRED && column(e) < width ? origin.values[column(e)] : 0.0;
  }
  auto centred = [&](double value, unsigned e) { return CENTRED ? value - origins[e] : value; };

  // Two of them, so that one barrier a tile is enough.
  __shared__ double warp_margins[2][WARPS][ROWS];
  unsigned parity = 0;

  for (unsigned index = blockIdx.x; index < chunks.tiles; index += gridDim.x) {
    const Tile tile(chunks, index, GROUPS * ROWS);
    if (tile.is_empty()) continue;
    const Chunk& chunk = tile.chunk;
    // A row beyond the end reads the last one again, and gets no weight.
    auto row = [&](unsigned r) { return tile.first_row + r * GROUPS + group; };
    auto stored_row = [&](unsigned r) { return min(row(r), chunk.rows - 1); };

    Vector x[ROWS][LOADS];
#pragma unroll
    for (unsigned r = 0; r < ROWS; r++) {
      const VALUE* values = chunk.dense_values() + stored_row(r) * width;
#pragma unroll
      for (unsigned l = 0; l < LOADS; l++) {
        unsigned first = column(l * VECTOR);
        x[r][l] = first < width ? *reinterpret_cast<const Vector*>(values + first) : Vector{};
      }
    }
    double labels[TURNS], weights[TURNS], offsets[TURNS];
#pragma unroll
    for (unsigned t = 0; t < TURNS; t++) {
      unsigned r = t * SHARERS + sharer;
      labels[t] = chunk.label(stored_row(r));
      offsets[t] = OFFSETS ? chunk.offset(stored_row(r)) : 0.0;
      weights[t] = row(r) < chunk.rows ? chunk.weight(row(r)) : 0.0;
    }

    double margins[TURNS];
#pragma unroll
    for (unsigned r = 0; r < ROWS; r++) {
      double sum = 0.0;
#pragma unroll
      for (unsigned e = 0; e < ELEMENTS; e++) {
        sum += centred(x[r][e / VECTOR].values[e % VECTOR], e) * coefficients[e];
      }
      sum = sum_lanes<1, GROUP_LANES>(sum);
      if (GROUP > WARP) {
        if (lane == 0) warp_margins[parity][warp][r] = sum;
      } else if (r % SHARERS == 0 || r % SHARERS == sharer) {
        margins[r / SHARERS] = sum;
      }
    }
    if (GROUP > WARP) {
      __syncthreads();
      margins[0] = 0.0;
#pragma unroll
      for (unsigned w = 0; w < WARPS; w++) margins[0] += warp_margins[parity][w][sharer];
      parity ^= 1;
    }

#pragma unroll
    for (unsigned t = 0; t < TURNS; t++) {
      const double margin = OFFSETS ? margins[t] + intercept + offsets[t] : margins[t] + intercept;
      // A branch would keep several turns' exponentials from overlapping. A lone turn is
      // faster with one.
      const bool is_real = weights[t] > 0.0;
      const Term any =
          TURNS > 1 || is_real ? term(margin, labels[t], weights[t], intercepts + 1) : Term{};
      const Term own = {is_real ? any.loss : 0.0, is_real ? any.slope : 0.0,
                        is_real ? any.extra : 0.0};
      if (member < SHARERS) {
        loss += own.loss;
        slopes += own.slope;
        extra += own.extra;
      }
#pragma unroll
      for (unsigned s = 0; s < SHARERS; s++) {
        double slope = __shfl_sync(ALL_LANES, own.slope, s, GROUP_LANES);
#pragma unroll
        for (unsigned e = 0; e < ELEMENTS; e++) {
          const double value = widen_again(x[t * SHARERS + s][e / VECTOR].values[e % VECTOR]);
          gradient[e] += slope * centred(value, e);
        }
      }
    }
  }

  double* partial = partials + size_t{blockIdx.x} * (width + 3);
  loss = sum_lanes(loss);
  slopes = sum_lanes(slopes);
  extra = sum_lanes(extra);
#if GROUP > 32
#pragma unroll
  for (unsigned e = 0; e < ELEMENTS; e++) {
    if (column(e) < width) add_partial(partial + column(e), gradient[e], is_first);
  }
  if (threadIdx.x == 0) {
    add_partial(partial + width, slopes, is_first);
    add_partial(partial + width + 1, loss, is_first);
    add_partial(partial + width + 2, extra, is_first);
  }
#else
  __shared__ double warp_sums[WARPS][GROUP * ELEMENTS + 3];
#pragma unroll
  for (unsigned e = 0; e < ELEMENTS; e++) {
    double sum = sum_lanes<GROUP>(gradient[e]);
    if (lane < GROUP && column(e) < width) warp_sums[warp][column(e)] = sum;
  }
  if (lane == 0) {
    warp_sums[warp][width] = slopes;
    warp_sums[warp][width + 1] = loss;
    warp_sums[warp][width + 2] = extra;
  }
  __syncthreads();
  for (unsigned i = threadIdx.x; i < width + 3; i += BLOCK) {
    double sum = 0.0;
    for (unsigned w = 0; w < WARPS; w++) sum += warp_sums[w][i];
    add_partial(partial + i, sum, is_first);
  }
#endif
}
