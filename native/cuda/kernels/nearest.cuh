// What the searches for nearest centres share.

__device__ double infinity() { return __longlong_as_double(0x7ff0000000000000ull); }

// The addresses of a search's inputs, with the lengths of the lists in two of them.
struct Model {
  const double *norms, *scales, *values, *leading, *anchors, *anchored;
  size_t leading_length, most_anchored;
};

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
  return is_cosine ? rsqrt(squares) : 1.0;
}

// A search's outcome, and the centres from `begin` to `end` that the rule of Doubt measures again.
struct Verdict {
  double scale, distance;
  unsigned centre, begin, end;

  __device__ Verdict(const Best& best, double squares, unsigned count, bool is_cosine)
      : scale(row_scale(squares, is_cosine)), centre(best.centre) {
    const double length = is_cosine ? 1.0 : squares;
    distance = fmax(length + (is_cosine ? best.score / 2.0 * scale : best.score), 0.0);
    const bool is_close = (best.second - best.score) * scale < 1e-12 * length;
    begin = is_close ? 0 : centre;
    end = distance >= 1e-4 * length ? begin : is_close ? count : centre + 1;
  }

  // Takes the best of the exact squared distances.
  __device__ void correct(const Best& exact, bool is_cosine) {
    distance = is_cosine ? exact.score / 2.0 : exact.score;
    centre = exact.centre;
  }

  __device__ void write(Found found, unsigned slot, double weight) const {
    found.distances[slot] = distance;
    found.centres[slot] = centre;
    found.factors[slot] = weight * scale;
  }
};
