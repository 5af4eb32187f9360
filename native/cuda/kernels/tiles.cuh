// Binned rows, and the way of each through a tree. BIN is the type of a bin's number.

using byte = unsigned char;
using two_bytes = unsigned short;

constexpr unsigned TILE_ROWS = 4096;
constexpr int NOWHERE = -2147483647 - 1;

// Up to TILE_ROWS rows of one page. The parts that the page lacks are null.
struct Tile {
  const double* labels;
  const double* weights;
  const unsigned* pointers;
  const unsigned* features;
  const BIN* bins;
  double* margins;
  // Without boosting these are the labels.
  double* targets;
  const byte* counts;
  unsigned rows;
  unsigned bags;

  __device__ double weight(unsigned row) const { return weights ? weights[row] : 1.0; }
  __device__ unsigned count(unsigned row, unsigned bag) const {
    return counts ? counts[size_t{row} * bags + bag] : 1;
  }
};

// `Fork` of `router.rs`.
struct __align__(16) Fork {
  unsigned feature;
  int test, left, right;
};

// A `Router`, with the `stride` features of its binning.
struct Router {
  const Fork* forks;
  const unsigned* masks;
  const Feature* features;
  size_t stride;

  __device__ unsigned bin(const Tile& tile, unsigned row, unsigned feature) const {
    if (!tile.pointers) return __ldg(tile.bins + row * stride + feature);
    for (unsigned low = tile.pointers[row], high = tile.pointers[row + 1]; low < high;) {
      const unsigned middle = (low + high) / 2, found = __ldg(tile.features + middle);
      if (found == feature) return tile.bins[middle];
      found < feature ? low = middle + 1 : high = middle;
    }
    return features[feature].zero_bin;
  }

  // The way at which a row ends, which is a destination's complement or NOWHERE.
  __device__ int follow(int way, const Tile& tile, unsigned row) const {
    while (way >= 0) {
      const Fork fork = forks[way];
      const int own = bin(tile, row, fork.feature);
      const bool goes_right =
          fork.test >= 0 ? own > fork.test : masks[~fork.test + own / 32] >> own % 32 & 1;
      way = goes_right ? fork.right : fork.left;
    }
    return way;
  }
};
