// Running sums along rows, in doubles. GROUP threads take one part of a row: a warp where the row
// lies along memory, and one thread where it crosses.
//
// If rows have several parts, a first launch only measures each part's total.

extern "C" __global__ void scan(View<VALUE> x, View<VALUE> out, Cell end, Index length,
                                double* totals, unsigned measures) {
  const Index unit = (Index{blockIdx.x} * blockDim.x + threadIdx.x) / GROUP;
  const Index row = unit % end.row, part = unit / end.row;
  const Index start = part * length, stop = min(end.column, start + length);
  const unsigned lane = threadIdx.x % GROUP;
  if (start >= stop) return;

  // Adding minus 0 changes nothing, not even a sign.
  double sum = -0.0;
  for (Index earlier = 0; !measures && earlier < part; earlier++) {
    sum += totals[earlier * end.row + row];
  }
  constexpr int LOADS = 4;
  for (Index first = start + lane; first - lane < stop; first += LOADS * GROUP) {
    double values[LOADS];
#pragma unroll
    for (int i = 0; i < LOADS; i++) {
      values[i] = first + i * GROUP < stop ? x.at(row, first + i * GROUP) : -0.0;
    }
#pragma unroll
    for (int i = 0; i < LOADS; i++) {
      double value = values[i];
      for (unsigned step = 1; step < GROUP; step *= 2) {
        const double before = __shfl_up_sync(ALL_LANES, value, step);
        if (lane >= step) value += before;
      }
      sum += value;
      if (!measures && first + i * GROUP < stop) out.at(row, first + i * GROUP) = sum;
      if (GROUP > 1) sum = __shfl_sync(ALL_LANES, sum, GROUP - 1);
    }
  }
  if (measures && lane == 0) totals[unit] = sum;
}
