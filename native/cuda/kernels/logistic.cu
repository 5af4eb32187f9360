// Logistic scoring of a few rows that lie in mapped host memory. Every load crosses the bus, so
// a whole block takes each row and has all its loads in flight at once.

constexpr int WARP = 32;

// The exponential's argument is never positive, so it cannot overflow.
__device__ double sigmoid(double margin) {
  const double decay = exp(-fabs(margin));
  return (margin >= 0.0 ? 1.0 : decay) / (1.0 + decay);
}

// The first lane gets the sum.
__device__ double warp_sum(double value) {
  for (int distance = WARP / 2; distance > 0; distance /= 2) {
    value += __shfl_down_sync(0xffffffffu, value, distance);
  }
  return value;
}

// One block for each row. The block's size is a multiple of the warp's.
extern "C" __global__ void score_rows(const double* __restrict__ weights,
                                      const double* __restrict__ rows,
                                      double* __restrict__ probabilities, size_t features,
                                      double intercept) {
  __shared__ double warp_sums[WARP];
  const double* row = rows + blockIdx.x * features;

  double sum = 0.0;
#pragma unroll 4
  for (size_t i = threadIdx.x; i < features; i += blockDim.x) {
    sum += row[i] * weights[i];
  }
  sum = warp_sum(sum);
  if (threadIdx.x % WARP == 0) warp_sums[threadIdx.x / WARP] = sum;
  __syncthreads();

  if (threadIdx.x < WARP) {
    sum = warp_sum(threadIdx.x < blockDim.x / WARP ? warp_sums[threadIdx.x] : 0.0);
    if (threadIdx.x == 0) probabilities[blockIdx.x] = sigmoid(sum + intercept);
  }
}
