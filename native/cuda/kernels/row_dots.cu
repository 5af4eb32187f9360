// The dot products of a few rows with one vector, all in mapped host memory. Every load crosses the
// bus, so a whole block takes each row and has as many loads in flight as it can.

constexpr unsigned WARP = 32;

// The first lane gets the sum.
__device__ double warp_sum(double value) {
  for (unsigned distance = WARP / 2; distance > 0; distance /= 2) {
    value += __shfl_down_sync(0xffffffffu, value, distance);
  }
  return value;
}

// One block for each row. The block's size is a multiple of the warp's.
extern "C" __global__ void row_dots(const double* __restrict__ vector,
                                    const double* __restrict__ rows, double* __restrict__ sums,
                                    unsigned width) {
  __shared__ double warp_sums[WARP];
  const double* row = rows + size_t{blockIdx.x} * width;

  double sum = 0.0;
  // Unrolling would cost every row a division, and most rows take one turn.
#pragma unroll 1
  for (unsigned i = threadIdx.x; i < width; i += blockDim.x) sum += row[i] * vector[i];
  sum = warp_sum(sum);
  if (threadIdx.x % WARP == 0) warp_sums[threadIdx.x / WARP] = sum;
  __syncthreads();

  if (threadIdx.x < WARP) {
    sum = warp_sum(threadIdx.x < blockDim.x / WARP ? warp_sums[threadIdx.x] : 0.0);
    if (threadIdx.x == 0) sums[blockIdx.x] = sum;
  }
}
