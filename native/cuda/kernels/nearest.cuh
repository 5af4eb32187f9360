// What the searches for nearest centres share. `model` has the centres' norms, a scale for each
// feature, and the centres. `offsets` are added to the stored values.

constexpr double HUGE_DISTANCE = 1.7976931348623157e308;

// What is found for the row in each slot.
struct Found {
  double* distances;
  unsigned* centres;
  // What the row is multiplied by in its cluster's sum.
  double* factors;
};

// The two lowest values of |c|^2 - 2 z.c so far.
struct Best {
  double score = HUGE_DISTANCE;
  double second = HUGE_DISTANCE;
  unsigned centre = 0;

  __device__ void consider(double other, unsigned other_centre) {
    const bool is_better = other < score || (other == score && other_centre < centre);
    second = fmin(second, is_better ? score : other);
    score = is_better ? other : score;
    centre = is_better ? other_centre : centre;
  }

  // Gives each group of LANES neighbours the best of them all.
  template <unsigned LANES>
  __device__ void share() {
#pragma unroll
    for (unsigned bit = 1; bit < LANES; bit *= 2) {
      second = fmin(second, __shfl_xor_sync(ALL_LANES, second, bit));
      consider(__shfl_xor_sync(ALL_LANES, score, bit), __shfl_xor_sync(ALL_LANES, centre, bit));
    }
  }
};

// What a row's values are multiplied by before they meet a centre.
__device__ double row_scale(double squares, bool is_cosine) {
  return !is_cosine ? 1.0 : squares > 0.0 ? rsqrt(squares) : 0.0;
}

__device__ double distance_of(double score, double squares, bool is_cosine) {
  return fmax(is_cosine ? 1.0 + score / 2.0 * row_scale(squares, true) : squares + score, 0.0);
}
