// The softmax of each row, in one read and one write: GROUP threads keep a row in their registers,
// LOADS packs each. TAKES_LOGS asks for its logarithm.

// Combines the group's values, and gives the result to all its threads.
template <class Combine>
__device__ inline VALUE over_group(VALUE value, VALUE* warps, Combine combine) {
  for (unsigned step = min(GROUP, WARP) / 2; step > 0; step /= 2) {
    value = combine(value, __shfl_xor_sync(ALL_LANES, value, step));
  }
  if constexpr (GROUP > WARP) {
    if (threadIdx.x % WARP == 0) warps[threadIdx.x / WARP] = value;
    __syncthreads();
    value = warps[threadIdx.x / GROUP * (GROUP / WARP) + threadIdx.x % (GROUP / WARP)];
    for (unsigned step = GROUP / WARP / 2; step > 0; step /= 2) {
      value = combine(value, __shfl_xor_sync(ALL_LANES, value, step));
    }
  }
  return value;
}

extern "C" __global__ void __launch_bounds__(BLOCK)
    softmax(View<VALUE> x, View<VALUE> out, Index rows, unsigned packs) {
  __shared__ VALUE greatests[BLOCK / WARP], totals[BLOCK / WARP];
  const Index row = Index{blockIdx.x} * (BLOCK / GROUP) + threadIdx.x / GROUP;
  const unsigned lane = threadIdx.x % GROUP, end = row < rows ? packs : 0;

  Pack<VALUE> values[LOADS];
#pragma unroll
  for (int i = 0; i < LOADS; i++) {
    for (VALUE& value : values[i].at) value = negative_infinity();
    if (lane + i * GROUP < end) values[i] = x.pack(row, lane + i * GROUP);
  }
  VALUE greatest = negative_infinity(), total = 0;
#pragma unroll
  for (const Pack<VALUE>& pack : values) {
    for (VALUE value : pack.at) greatest = fmax(greatest, value);
  }
  greatest = over_group(greatest, greatests, [](VALUE a, VALUE b) { return fmax(a, b); });
#pragma unroll
  for (Pack<VALUE>& pack : values) {
    for (VALUE& value : pack.at) {
      const VALUE power = exp(value - greatest);
      total += power;
      value = TAKES_LOGS ? value - greatest : power;
    }
  }
  total = over_group(total, totals, [](VALUE a, VALUE b) { return a + b; });
  const VALUE share = TAKES_LOGS ? -log(total) : 1 / total;
#pragma unroll
  for (int i = 0; i < LOADS; i++) {
    for (VALUE& value : values[i].at) value = TAKES_LOGS ? value + share : value * share;
    if (lane + i * GROUP < end) out.pack(row, lane + i * GROUP) = values[i];
  }
}
