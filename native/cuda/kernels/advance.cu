// Adds a round of boosting to the margins. LOSS names a `BoostingLoss`, whose targets these equal
// bit for bit. So no multiplication here may be fused with an addition.

// The same steps as in `boosting.rs`.
__device__ double exponential(double x) {
  constexpr double SHIFT = 3ull << 51;
  x = fmin(fmax(x, -700.0), 700.0);
  const double shifted = __dmul_rn(x, 1.4426950408889634) + SHIFT, whole = shifted - SHIFT;
  const double rest =
      x - __dmul_rn(whole, 0.6931471803691238) - __dmul_rn(whole, 1.9082149292705877e-10);
  double series = 0.0, factorial = 6227020800.0;
#pragma unroll
  for (int power = 13; power >= 0; power--) {
    series = __dmul_rn(series, rest) + 1.0 / factorial;
    factorial /= power > 0 ? power : 1;
  }
  return __dmul_rn(series, __longlong_as_double((__double_as_longlong(shifted) + 1023) << 52));
}

struct Logistic {
  double y;
  __device__ Logistic(double label) : y(2.0 * label - 1.0) {}
  __device__ double target(double margin) const {
    return 4.0 * y / (1.0 + exponential(2.0 * y * margin));
  }
  __device__ double of(double margin) const {
    const double against = -2.0 * y * margin;
    return 2.0 * (fmax(against, 0.0) + log1p(exponential(-fabs(against))));
  }
};

struct Squared {
  double y;
  __device__ double target(double margin) const { return 2.0 * (y - margin); }
  __device__ double of(double margin) const { return (y - margin) * (y - margin); }
};

struct Absolute {
  double y;
  __device__ double target(double margin) const { return y < margin ? -1.0 : 1.0; }
  __device__ double of(double margin) const { return fabs(y - margin); }
};

// A block takes one tile, and sums its loss in a fixed order. With no steps, the margins start at
// 0.
extern "C" __global__ void __launch_bounds__(BLOCK)
    advance(const Tile* tiles, Router router, int root, const double* steps, double* losses) {
  __shared__ double sums[BLOCK];
  const Tile tile = tiles[blockIdx.x];
  double sum = 0.0;
  for (unsigned row = threadIdx.x; row < tile.rows; row += BLOCK) {
    const LOSS loss{tile.labels[row]};
    const double margin = steps ? tile.margins[row] + steps[~router.follow(root, tile, row)] : 0.0;
    tile.margins[row] = margin;
    tile.targets[row] = steps ? loss.target(margin) : loss.y;
    if (tile.weight(row) > 0.0) sum += tile.weight(row) * loss.of(margin);
  }
  sums[threadIdx.x] = sum;
  for (unsigned half = BLOCK / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  if (threadIdx.x == 0) losses[blockIdx.x] = sums[0];
}
