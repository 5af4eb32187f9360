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

#ifndef SIDE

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

constexpr int EACH = SIDE * SIDE / BLOCK;

// One square of the output.
struct Square {
  Place corner;
  Place end;
  int triangle;

  __device__ bool holds(Place place) const {
    return place.row < end.row && place.column < end.column &&
           (triangle != LOWER || place.column <= place.row) &&
           (triangle != UPPER || place.column >= place.row);
  }
};

// Reads a square along the input's own lines, and hands each thread the values for its outputs.
template <int KIND>
__device__ inline void load(const Term& term, const Square& square, VALUE (&values)[EACH]) {
  __shared__ VALUE turned[SIDE][SIDE + 1];
  const bool turns = KIND != SCALAR && term.view.row_step == 1 && term.view.column_step > 1;
  const int along = threadIdx.x % SIDE, first = threadIdx.x / SIDE;
#pragma unroll
  for (int i = 0; i < EACH; i++) {
    const int line = first + i * (BLOCK / SIDE);
    const Place place{square.corner.row + (turns ? along : line),
                      square.corner.column + (turns ? line : along)};
    values[i] = term.scalar;
    if (KIND != SCALAR && square.holds(place)) values[i] = term.view.at(place.row, place.column);
  }
  if (!turns) return;
#pragma unroll
  for (int i = 0; i < EACH; i++) turned[first + i * (BLOCK / SIDE)][along] = values[i];
  __syncthreads();
#pragma unroll
  for (int i = 0; i < EACH; i++) values[i] = turned[along][first + i * (BLOCK / SIDE)];
  __syncthreads();
}

// For inputs that run across the output, and for triangles. A block takes one square.
extern "C" __global__ void __launch_bounds__(BLOCK)
    map_squares(Term x, Term y, double alpha, View<RESULT> out, Place end, Width squares,
                int triangle) {
  // Blocks cross the shorter side first, so that those which share cache lines run together.
  Place which = squares.place(blockIdx.x);
  if (end.row < end.column) which = {which.column, which.row};
  const Square square{{which.row * SIDE, which.column * SIDE}, end, triangle};
  VALUE xs[EACH], ys[EACH];
  load<X_KIND>(x, square, xs);
  load<Y_KIND>(y, square, ys);
#pragma unroll
  for (int i = 0; i < EACH; i++) {
    const Place place{square.corner.row + threadIdx.x / SIDE + i * (BLOCK / SIDE),
                      square.corner.column + threadIdx.x % SIDE};
    if (square.holds(place)) out.at(place.row, place.column) = apply(xs[i], ys[i], alpha);
  }
}

#endif
