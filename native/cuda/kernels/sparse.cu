// Conversions between sparse and dense rows. A warp takes each row.

extern "C" __global__ void expand(const int* pointers, const int* columns, const VALUE* values,
                                  View<VALUE> dense, Cell end) {
  const Index row = (Index{blockIdx.x} * blockDim.x + threadIdx.x) / WARP;
  if (row >= end.row) return;
  for (Index at = Index{pointers[row]} + threadIdx.x % WARP; at < pointers[row + 1]; at += WARP) {
    dense.at(row, columns[at]) = values[at];
  }
}

extern "C" __global__ void compress(const int* pointers, int* columns, VALUE* values,
                                    View<VALUE> dense, Cell end) {
  const Index row = (Index{blockIdx.x} * blockDim.x + threadIdx.x) / WARP;
  if (row >= end.row) return;
  const unsigned lane = threadIdx.x % WARP;
  const Index last = pointers[row + 1];
  Index next = pointers[row];
  for (Index first = 0; first < end.column && next < last; first += WARP) {
    const VALUE value = first + lane < end.column ? dense.at(row, first + lane) : 0;
    const unsigned kept = __ballot_sync(ALL_LANES, value != 0);
    const Index at = next + __popc(kept & ((1u << lane) - 1));
    if (value != 0 && at < last) columns[at] = first + lane, values[at] = value;
    next += __popc(kept);
  }
}
