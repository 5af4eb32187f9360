// What the searches for nearest centres share. `model` is that of Centres::model_for.
// `offsets` are added to the stored values.

__device__ double infinity() { return __longlong_as_double(0x7ff0000000000000ull); }

// What is found for the row in each slot.
struct Found {
  double* distances;
  unsigned* centres;
  // What the row is multiplied by in its cluster's sum.
  double* factors;
};

// The two lowest values of |c|^2 - 2 z.c so far.
struct Best {
  double score = infinity();
  double second = infinity();
  unsigned centre = 0;

  // The other is a later centre, unless it is said to win a tie.
  __device__ void consider(double other, unsigned other_centre, bool wins_tie = false) {
    const bool is_better = other < score || (wins_tie && other == score);
    second = is_better ? score : other < second ? other : second;
    score = is_better ? other : score;
    centre = is_better ? other_centre : centre;
  }

  // Gives each group of LANES neighbours the best of them all.
  template <unsigned LANES>
  __device__ void share() {
#pragma unroll
    for (unsigned bit = 1; bit < LANES; bit *= 2) {
      const double other_second = __shfl_xor_sync(ALL_LANES, second, bit);
      const unsigned other_centre = __shfl_xor_sync(ALL_LANES, centre, bit);
      consider(__shfl_xor_sync(ALL_LANES, score, bit), other_centre, other_centre < centre);
      second = fmin(second, other_second);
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
