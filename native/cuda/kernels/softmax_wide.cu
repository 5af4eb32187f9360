// The softmax of rows that do not fit in registers: one read measures a row, and a second writes
// it. TAKES_LOGS asks for its logarithm.
//
// A block takes one part of a row. If rows have several parts, each phase is a launch of its own.

// What one launch does.
struct Phases {
  bool measures;
  bool writes;
};

// The greatest of some values, and the sum of the exponentials of their differences from it.
struct Measure {
  double greatest;
  double total;
};

// What to subtract. With negative infinity, values that should count for nothing would be NaN.
template <class T>
__device__ inline T shift(T greatest) {
  return greatest == negative_infinity() ? 0 : greatest;
}

template <class Combine>
__device__ inline double over_block(double value, Combine combine) {
  __shared__ double warps[BLOCK / WARP];
  for (unsigned step = WARP / 2; step > 0; step /= 2) {
    value = combine(value, __shfl_xor_sync(ALL_LANES, value, step));
  }
  if (threadIdx.x % WARP == 0) warps[threadIdx.x / WARP] = value;
  __syncthreads();
  value = warps[threadIdx.x % (BLOCK / WARP)];
  for (unsigned step = BLOCK / WARP / 2; step > 0; step /= 2) {
    value = combine(value, __shfl_xor_sync(ALL_LANES, value, step));
  }
  __syncthreads();
  return value;
}

__device__ inline Measure merged(Measure own) {
  const double greatest = over_block(own.greatest, [](double a, double b) { return fmax(a, b); });
  const double total = own.total * exp(own.greatest - shift(greatest));
  return {greatest, over_block(total, [](double a, double b) { return a + b; })};
}

__device__ inline void load(View<VALUE> x, Index row, Index first, Index end,
                            Pack<VALUE> (&values)[LOADS]) {
#pragma unroll
  for (int i = 0; i < LOADS; i++) {
    for (VALUE& value : values[i].at) value = negative_infinity();
    if (first + i * BLOCK < end) values[i] = x.pack(row, first + i * BLOCK);
  }
}

// There are at most BLOCK parts.
extern "C" __global__ void __launch_bounds__(BLOCK)
    softmax_wide(View<VALUE> x, View<VALUE> out, Index packs, Measure* partials, unsigned parts,
                 Phases phases) {
  constexpr Index ROUND = BLOCK * LOADS;
  const Index row = blockIdx.x / parts, start = blockIdx.x % parts * ROUND + threadIdx.x;
  const Index step = parts * ROUND;
  Pack<VALUE> values[LOADS];

  Measure own{negative_infinity(), 0};
  if (phases.measures) {
    VALUE greatest = negative_infinity();
    for (Index first = start; first < packs; first += step) {
      load(x, row, first, packs, values);
      const VALUE earlier = greatest;
#pragma unroll
      for (const Pack<VALUE>& pack : values) {
        for (VALUE value : pack.at) greatest = fmax(greatest, value);
      }
      VALUE total = 0;
#pragma unroll
      for (const Pack<VALUE>& pack : values) {
        for (VALUE value : pack.at) total += exp(value - shift(greatest));
      }
      own = {greatest, own.total * exp(earlier - shift(greatest)) + total};
    }
  } else if (threadIdx.x < parts) {
    own = partials[row * parts + threadIdx.x];
  }
  const Measure all = merged(own);
  if (!phases.writes) {
    if (threadIdx.x == 0) partials[blockIdx.x] = all;
    return;
  }

  // The row is written backwards, so that what was read last is still in the cache.
  const VALUE greatest = all.greatest, share = TAKES_LOGS ? -log(all.total) : 1 / all.total;
  for (Index first = start + (packs - 1) / step * step; first >= 0; first -= step) {
    load(x, row, first, packs, values);
#pragma unroll
    for (int i = 0; i < LOADS; i++) {
      for (VALUE& value : values[i].at) {
        value = TAKES_LOGS ? value - greatest + share : exp(value - greatest) * share;
      }
      if (first + i * BLOCK < packs) out.pack(row, first + i * BLOCK) = values[i];
    }
  }
}
