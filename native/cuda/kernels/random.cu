// Random fills, with the same bits as firesteel-cpu's random.rs, which describes the method.

// The compiler would fuse a plain product with the addition after it, and round differently.
__device__ inline double times(double a, double b) { return __dmul_rn(a, b); }

__device__ inline uint4 philox(uint2 key, uint4 words) {
#pragma unroll
  for (int round = 0; round < 10; round++) {
    words = {__umulhi(0xCD9E8D57, words.z) ^ words.y ^ key.x, 0xCD9E8D57 * words.z,
             __umulhi(0xD2511F53, words.x) ^ words.w ^ key.y, 0xD2511F53 * words.x};
    key = {key.x + 0x9E3779B9, key.y + 0xBB67AE85};
  }
  return words;
}

__device__ inline double unit(unsigned long long low, unsigned long long high) {
  return times((high << 32 | low) >> 11, 0x1p-53);
}

__device__ inline double logarithm(double x) {
  const long long bits = __double_as_longlong(x);
  int exponent = (bits >> 52) - 1023;
  double mantissa = __longlong_as_double((bits & ((1ll << 52) - 1)) | 1023ll << 52);
  if (mantissa > 1.4142135623730951) mantissa = times(mantissa, 0.5), exponent++;
  const double s = (mantissa - 1) / (mantissa + 1);
  double series = 0;
#pragma unroll
  for (int k = 10; k >= 0; k--) series = times(series, times(s, s)) + 2.0 / (2 * k + 1);
  return times(exponent, 0.6931471805599453) + times(s, series);
}

template <int ODD>
__device__ inline double alternating_series(double x) {
  double sum = 1;
#pragma unroll
  for (int k = 8; k >= 1; k--) {
    sum = 1 - times(times(times(x, x), 1.0 / ((2 * k + ODD - 1) * (2 * k + ODD))), sum);
  }
  return sum;
}

__device__ inline double2 on_circle(double turns) {
  const int quarter = times(turns, 4);
  const double x = times(times(turns, 4) - quarter - 0.5, 1.5707963267948966);
  const double cosine = alternating_series<0>(x), sine = times(x, alternating_series<1>(x));
  const double2 point = quarter % 2 == 0 ? double2{cosine, sine} : double2{-sine, cosine};
  return quarter < 2 ? point : double2{-point.x, -point.y};
}

// Each thread makes one pair of values, `shift` plus `scale` times a standard one.
extern "C" __global__ void fill_random(View<VALUE> out, Index count, Width width, uint2 key,
                                       unsigned is_normal, double shift, double scale,
                                       double highest) {
  const Index number = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  const uint4 words = philox(key, {unsigned(number), unsigned(number >> 32), is_normal, 0});
  double pair[] = {unit(words.x, words.y), unit(words.z, words.w)};
  if (is_normal) {
    const double radius = sqrt(times(-2, logarithm(1 - pair[0])));
    const double2 point = on_circle(pair[1]);
    pair[0] = times(radius, point.x), pair[1] = times(radius, point.y);
  }
#pragma unroll
  for (int i = 0; i < 2; i++) {
    const Cell cell = width.cell_at(2 * number + i);
    if (2 * number + i >= count) return;
    out.at(cell.row, cell.column) = fmin(shift + times(scale, pair[i]), highest);
  }
}
