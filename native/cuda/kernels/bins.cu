// Samples and bins the rows of dense chunks.

// Some rows of one chunk. Rows whose weights are all 1 have none.
struct Source {
  const double* labels;
  const double* weights;
  const void* values;
  unsigned rows;
  unsigned is_single;

  __device__ double weight(unsigned row) const { return weights ? weights[row] : 1.0; }
  __device__ double value(size_t at) const {
    return is_single ? __ldcs(static_cast<const float*>(values) + at)
                     : __ldcs(static_cast<const double*>(values) + at);
  }
};

// Where a chunk's rows go in their page.
struct Target {
  double* labels;
  double* weights;
  void* bins;
  size_t page;
};

// A block copies some values of one row, and then its weight.
extern "C" __global__ void gather(const Source* rows, unsigned count, double* gathered) {
  const Source row = rows[blockIdx.x];
  for (unsigned at = threadIdx.x; at <= count; at += blockDim.x) {
    gathered[size_t{blockIdx.x} * (count + 1) + at] = at < count ? row.value(at) : row.weight(0);
  }
}

// Each chunk has `blocks_each` blocks. A page's fault is set if one of its values names no
// category.
extern "C" __global__ void bin(const Source* sources, const Target* targets, unsigned blocks_each,
                               unsigned width, const Feature* __restrict__ features, unsigned count,
                               const double* __restrict__ thresholds, unsigned bin_bytes,
                               size_t* faults) {
  const Source from = sources[blockIdx.x / blocks_each];
  const Target to = targets[blockIdx.x / blocks_each];
  const unsigned first = blockIdx.x % blocks_each * blockDim.x + threadIdx.x;
  const unsigned step = blocks_each * blockDim.x;
  for (unsigned row = first; row < from.rows; row += step) {
    to.labels[row] = from.labels[row];
    if (to.weights) to.weights[row] = from.weight(row);
  }
  for (unsigned at = first; at < from.rows * count; at += step) {
    const unsigned row = at / count;
    const Feature feature = features[at - row * count];
    const double value = from.value(size_t{row} * width + feature.column);
    unsigned low = 0;
    if (!feature.is_categorical()) {
      for (unsigned high = feature.bins - 1; low < high;) {
        const unsigned middle = (low + high) / 2;
        thresholds[feature.first + middle] < value ? low = middle + 1 : high = middle;
      }
    } else if (value >= 0.0 && value < feature.bins) {
      low = value;
    } else {
      faults[to.page] = 1;
    }
    if (bin_bytes == 1) {
      static_cast<unsigned char*>(to.bins)[at] = low;
    } else {
      static_cast<unsigned short*>(to.bins)[at] = low;
    }
  }
}
