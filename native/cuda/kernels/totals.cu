// Turns partial sums into totals, in a fixed order.

constexpr unsigned COLUMNS = 8;
constexpr unsigned STRANDS = 128;

// Sums the columns of a row-major matrix. A block of 1,024 threads takes COLUMNS of them. The
// totals may replace the first row.
extern "C" __global__ void sum_columns(const double* partials, unsigned rows, unsigned width,
                                       double* totals) {
  __shared__ double sums[STRANDS * COLUMNS];
  const unsigned column = blockIdx.x * COLUMNS + threadIdx.x % COLUMNS;
  const unsigned strand = threadIdx.x / COLUMNS;
  double sum = 0.0;
  if (column < width) {
#pragma unroll 4
    for (size_t row = strand; row < rows; row += STRANDS) sum += partials[row * width + column];
  }
  sums[threadIdx.x] = sum;
  for (unsigned half = STRANDS / 2; half > 0; half /= 2) {
    __syncthreads();
    if (strand < half) sums[threadIdx.x] += sums[threadIdx.x + half * COLUMNS];
  }
  if (strand == 0 && column < width) totals[column] = sums[threadIdx.x];
}

// The same for a matrix of few rows. A thread takes a column.
extern "C" __global__ void sum_short_columns(const double* partials, unsigned rows, unsigned width,
                                             double* totals) {
  const unsigned column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column >= width) return;
  double sum = 0.0;
#pragma unroll 8
  for (size_t row = 0; row < rows; row++) sum += partials[row * width + column];
  totals[column] = sum;
}

// Sums the copies of the integer gradient of sparse rows, and undoes each feature's scale.
extern "C" __global__ void unscale(const Fixed* __restrict__ gradients, unsigned copies,
                                   unsigned count, unsigned sets, const double* __restrict__ model,
                                   double* __restrict__ totals, unsigned is_fine) {
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= count) return;
  const double sum = sum_copies(gradients + index, copies, count, is_fine);
  totals[index] = sum == 0 ? 0.0 : sum / model[size_t{index / sets} * (sets + 1) + sets];
}
