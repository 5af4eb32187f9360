// The votes of fitted trees. The tables are those of `Votes`, with every number as a double.

// It has the node's feature, its left child, its threshold, and where its categories start and end.
constexpr unsigned NODE_NUMBERS = 5;

// The first of some rising numbers that is not under a value.
template <typename T>
__device__ const T* lower_bound(const T* low, const T* high, T value) {
  while (low < high) {
    const T* middle = low + (high - low) / 2;
    *middle < value ? low = middle + 1 : high = middle;
  }
  return low;
}

__device__ double value_of(const Tile& tile, unsigned width, unsigned feature) {
  if (!IS_SPARSE) return tile.chunk.dense_values()[size_t{tile.first_row} * width + feature];
  const SparseRow<false> row(tile.chunk, tile.first_row);
  const unsigned at =
      lower_bound(row.columns + row.begin, row.columns + row.stored_end, feature) - row.columns;
  return at < row.stored_end && row.columns[at] == feature ? row.values[at] : 0.0;
}

// A thread takes one row.
extern "C" __global__ void votes(const __grid_constant__ Chunks chunks, unsigned width,
                                 unsigned trees, unsigned outputs, const double* roots,
                                 const double* nodes, const double* categories, const double* all,
                                 double* sums) {
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= chunks.tiles) return;
  const Tile tile(chunks, index, 1);
  if (tile.is_empty()) return;
  double* own = sums + size_t{tile.first_slot} * outputs;
  for (unsigned output = 0; output < outputs; output++) own[output] = 0.0;
  for (unsigned tree = 0; tree < trees; tree++) {
    size_t at = roots[tree];
    for (const double* node; (node = nodes + at * NODE_NUMBERS)[1] != 0.0;) {
      const double value = value_of(tile, width, node[0]);
      bool goes_right = value > node[2];
      if (node[3] < node[4]) {
        const double* end = categories + size_t(node[4]);
        const double* found = lower_bound(categories + size_t(node[3]), end, value);
        goes_right = (found < end && *found == value) == (node[2] != 0.0);
      }
      at = size_t(node[1]) + goes_right;
    }
    for (unsigned output = 0; output < outputs; output++) own[output] += all[at * outputs + output];
  }
}
