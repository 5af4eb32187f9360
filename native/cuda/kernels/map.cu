// Element-wise functions: out = FUNCTION(x, y).
//
// X_KIND and Y_KIND say how an input is read. ONE_LINE says that there is only one row.

enum Function { COPY, ADD, SUBTRACT, MULTIPLY, DIVIDE, AXPY, EXP, LOG, SQRT, SIGMOID, TANH, RELU };
enum Kind { SCALAR, ELEMENTS, ONE_FOR_EACH_ROW };
enum Triangle { WHOLE, LOWER, UPPER };

#if RESULT_BYTES == 4
using RESULT = float;
#else
using RESULT = double;
#endif

struct Term {
  View<VALUE> view;
  double scalar;
};

__device__ inline VALUE apply(VALUE x, VALUE y, VALUE alpha) {
  switch (FUNCTION) {
    case ADD:
      return x + y;
    case SUBTRACT:
      return x - y;
    case MULTIPLY:
      return x * y;
    case DIVIDE:
      return x / y;
    case AXPY:
      return alpha * x + y;
    case EXP:
      return exp(x);
    case LOG:
      return log(x);
    case SQRT:
      return sqrt(x);
    case SIGMOID: {
      const VALUE decay = exp(-fabs(x));
      return (x >= 0 ? 1 : decay) / (1 + decay);
    }
    case TANH:
      return tanh(x);
    case RELU:
      return x < 0 ? 0 : x;
    default:
      return x;
  }
}

#ifndef HEIGHT

template <int KIND>
__device__ inline Pack<VALUE> load(const Term& term, Place place) {
  if (KIND == ELEMENTS) return term.view.pack(place.row, place.column);
  const VALUE value = KIND == SCALAR ? VALUE(term.scalar) : term.view.at(place.row, 0);
  Pack<VALUE> repeated;
  for (VALUE& element : repeated.at) element = value;
  return repeated;
}

// For inputs that run the way the output does. A thread has LOADS packs in flight.
extern "C" __global__ void __launch_bounds__(BLOCK)
    map_lines(Term x, Term y, double alpha, View<RESULT> out, Index packs, Width width) {
  const Index first = Index{blockIdx.x} * (BLOCK * LOADS) + threadIdx.x;
  Place places[LOADS];
  Pack<VALUE> xs[LOADS], ys[LOADS];
#pragma unroll
  for (int i = 0; i < LOADS; i++) {
    const Index index = first + i * BLOCK;
    places[i] = ONE_LINE ? Place{0, index} : width.place(index);
    if (index < packs) {
      xs[i] = load<X_KIND>(x, places[i]);
      ys[i] = load<Y_KIND>(y, places[i]);
    }
  }
#pragma unroll
  for (int i = 0; i < LOADS; i++) {
    if (first + i * BLOCK < packs) {
      Pack<RESULT> result;
#pragma unroll
      for (int j = 0; j < VECTOR; j++) result.at[j] = apply(xs[i].at[j], ys[i].at[j], alpha);
      out.pack(places[i].row, places[i].column) = result;
    }
  }
}

#else

// A thread's share of the output, and of an input that is read SKEW columns wider.
constexpr unsigned EACH = (HEIGHT * WIDTH + BLOCK - 1) / BLOCK;
constexpr unsigned EACH_WIDER = (HEIGHT * (WIDTH + SKEW) + BLOCK - 1) / BLOCK;

// HEIGHT x WIDTH elements of the output. Writing part of a memory sector costs a read, so unless
// SKEW, a sector's elements, is 0, each row moves left to where a sector starts.
struct Tile {
  Place corner;
  Place end;
  int triangle;
  // The low bits of the first row's address in the output, and of its row step, in elements.
  unsigned first_skew;
  unsigned skew_step;

  __device__ unsigned skew(unsigned row) const {
    return SKEW ? (first_skew + row * skew_step) & (SKEW - 1) : 0;
  }

  __device__ Place place(unsigned row, unsigned column) const {
    return {corner.row + row, corner.column + int(column - skew(row))};
  }

  __device__ bool holds(Place place) const {
    return place.row < end.row && static_cast<unsigned long long>(place.column) < end.column &&
           (triangle != LOWER || place.column <= place.row) &&
           (triangle != UPPER || place.column >= place.row);
  }
};

// Visits this thread's share of some lines.
template <unsigned LINES, unsigned LENGTH, class Visit>
__device__ inline void walk(Visit visit) {
#pragma unroll
  for (unsigned i = 0; i * BLOCK < LINES * LENGTH; i++) {
    const unsigned index = threadIdx.x + i * BLOCK;
    if ((i + 1) * BLOCK > LINES * LENGTH && index >= LINES * LENGTH) return;
    if (BLOCK % LENGTH == 0) {
      visit(i, threadIdx.x / LENGTH + i * (BLOCK / LENGTH), threadIdx.x % LENGTH);
    } else {
      visit(i, index / LENGTH, index % LENGTH);
    }
  }
}

// Reads a tile along the input's own lines, and hands each thread the values for its outputs.
template <int KIND>
__device__ inline void load(const Term& term, const Tile& tile, VALUE (&values)[EACH]) {
  const auto read = [&](Place place) -> VALUE {
    if (KIND == SCALAR || !tile.holds(place)) return term.scalar;
    return term.view.at(place.row, place.column);
  };
  if constexpr (KIND == ELEMENTS) {
    if (term.view.row_step == 1 && term.view.column_step > 1) {
      __shared__ VALUE turned[WIDTH + SKEW][HEIGHT | 1];
      VALUE loaded[EACH_WIDER];
      walk<WIDTH + SKEW, HEIGHT>([&](unsigned i, unsigned column, unsigned row) {
        loaded[i] = read({tile.corner.row + row, tile.corner.column - SKEW + column});
      });
      walk<WIDTH + SKEW, HEIGHT>(
          [&](unsigned i, unsigned column, unsigned row) { turned[column][row] = loaded[i]; });
      __syncthreads();
      walk<HEIGHT, WIDTH>([&](unsigned i, unsigned row, unsigned column) {
        values[i] = turned[SKEW + column - tile.skew(row)][row];
      });
      __syncthreads();
      return;
    }
  }
  walk<HEIGHT, WIDTH>([&](unsigned i, unsigned row, unsigned column) {
    values[i] = read(tile.place(row, column));
  });
}

// For inputs that run across the output, and for triangles. A block takes one tile, and `tiles`
// of them cross the shorter side.
extern "C" __global__ void __launch_bounds__(BLOCK)
    map_tiles(Term x, Term y, double alpha, View<RESULT> out, Place end, Width tiles,
              int triangle) {
  // Blocks cross that side first, so that those which share cache lines run together.
  Place which = tiles.place(blockIdx.x);
  if (end.row < end.column) which = {which.column, which.row};
  const Place corner{which.row * HEIGHT, which.column * WIDTH};
  const unsigned address = reinterpret_cast<Index>(&out.at(corner.row, 0)) / sizeof(RESULT);
  const Tile tile{corner, end, triangle, address, unsigned(out.row_step)};
  VALUE xs[EACH], ys[EACH];
  load<X_KIND>(x, tile, xs);
  load<Y_KIND>(y, tile, ys);
  walk<HEIGHT, WIDTH>([&](unsigned i, unsigned row, unsigned column) {
    const Place place = tile.place(row, column);
    if (tile.holds(place)) out.at(place.row, place.column) = apply(xs[i], ys[i], alpha);
  });
}

#endif
