// Element-wise functions: out = FUNCTION(x, y, z).
//
// FUNCTION names a function below. X_KIND, Y_KIND and Z_KIND name the Kind by which each input is
// read. ONE_LINE says that there is only one row.

enum Kind { Scalar, Elements, OneForEachRow };

#if RESULT_BYTES == 4
using RESULT = float;
#else
using RESULT = double;
#endif

struct Term {
  View<VALUE> view;
  double scalar;
};

// Each of firesteel-core's Functions, under its own name.
__device__ inline VALUE Copy(VALUE x, VALUE, VALUE) { return x; }
__device__ inline VALUE Add(VALUE x, VALUE y, VALUE) { return x + y; }
__device__ inline VALUE Subtract(VALUE x, VALUE y, VALUE) { return x - y; }
__device__ inline VALUE Multiply(VALUE x, VALUE y, VALUE) { return x * y; }
__device__ inline VALUE Divide(VALUE x, VALUE y, VALUE) { return x / y; }
__device__ inline VALUE Axpy(VALUE x, VALUE y, VALUE z) { return z * x + y; }
__device__ inline VALUE Power(VALUE x, VALUE y, VALUE) { return pow(x, y); }
__device__ inline VALUE Minimum(VALUE x, VALUE y, VALUE) { return x < y || x != x ? x : y; }
__device__ inline VALUE Maximum(VALUE x, VALUE y, VALUE) { return x > y || x != x ? x : y; }
__device__ inline VALUE Clip(VALUE x, VALUE y, VALUE z) { return x < y ? y : x > z ? z : x; }
__device__ inline VALUE Less(VALUE x, VALUE y, VALUE) { return x < y; }
__device__ inline VALUE LessOrEqual(VALUE x, VALUE y, VALUE) { return x <= y; }
__device__ inline VALUE Equal(VALUE x, VALUE y, VALUE) { return x == y; }
__device__ inline VALUE NotEqual(VALUE x, VALUE y, VALUE) { return x != y; }
__device__ inline VALUE Where(VALUE x, VALUE y, VALUE z) { return x == 0 ? z : y; }
__device__ inline VALUE Abs(VALUE x, VALUE, VALUE) { return fabs(x); }
__device__ inline VALUE ShiftedExp(VALUE x, VALUE y, VALUE) { return exp(x - y); }
__device__ inline VALUE Exp(VALUE x, VALUE, VALUE) { return exp(x); }
__device__ inline VALUE Log(VALUE x, VALUE, VALUE) { return log(x); }
__device__ inline VALUE Sqrt(VALUE x, VALUE, VALUE) { return sqrt(x); }
__device__ inline VALUE Tanh(VALUE x, VALUE, VALUE) { return tanh(x); }
__device__ inline VALUE Relu(VALUE x, VALUE, VALUE) { return x < 0 ? 0 : x; }

__device__ inline VALUE Sigmoid(VALUE x, VALUE, VALUE) {
  const VALUE decay = exp(-fabs(x));
  return (x >= 0 ? 1 : decay) / (1 + decay);
}

#ifndef HEIGHT

template <Kind KIND>
__device__ inline Pack<VALUE> load(const Term& term, Cell cell) {
  if (KIND == Elements) return term.view.pack(cell.row, cell.column);
  const VALUE value = KIND == Scalar ? VALUE(term.scalar) : term.view.at(cell.row, 0);
  Pack<VALUE> repeated;
  for (VALUE& element : repeated.at) element = value;
  return repeated;
}

// This kernel is for inputs that run the way the output does. A thread has LOADS packs in flight.
extern "C" __global__ void __launch_bounds__(BLOCK)
    map_lines(Term x, Term y, Term z, View<RESULT> out, Index packs, Width width) {
  const Index first = Index{blockIdx.x} * (BLOCK * LOADS) + threadIdx.x;
  Cell cells[LOADS];
  Pack<VALUE> xs[LOADS], ys[LOADS], zs[LOADS];
#pragma unroll
  for (int i = 0; i < LOADS; i++) {
    const Index index = first + i * BLOCK;
    cells[i] = ONE_LINE ? Cell{0, index} : width.cell_at(index);
    if (index < packs) {
      xs[i] = load<X_KIND>(x, cells[i]);
      ys[i] = load<Y_KIND>(y, cells[i]);
      zs[i] = load<Z_KIND>(z, cells[i]);
    }
  }
#pragma unroll
  for (int i = 0; i < LOADS; i++) {
    if (first + i * BLOCK < packs) {
      Pack<RESULT> result;
#pragma unroll
      for (int j = 0; j < VECTOR; j++)
        result.at[j] = FUNCTION(xs[i].at[j], ys[i].at[j], zs[i].at[j]);
      out.pack(cells[i].row, cells[i].column) = result;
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
  Cell corner;
  Cell end;
  // The sign of column - row on the side of the diagonal that is left unwritten, or 0 for neither.
  int skipped_sign;
  // The low bits of the first row's address in the output, and of its row step, in elements.
  unsigned first_skew;
  unsigned skew_step;

  __device__ unsigned skew(unsigned row) const {
    return SKEW ? (first_skew + row * skew_step) & (SKEW - 1) : 0;
  }

  __device__ Cell cell_at(unsigned row, unsigned column) const {
    return {corner.row + row, corner.column + int(column - skew(row))};
  }

  __device__ bool holds(Cell cell) const {
    return cell.row < end.row && static_cast<unsigned long long>(cell.column) < end.column &&
           (skipped_sign != 1 || cell.column <= cell.row) &&
           (skipped_sign != -1 || cell.column >= cell.row);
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
template <Kind KIND>
__device__ inline void load(const Term& term, const Tile& tile, VALUE (&values)[EACH]) {
  const auto read = [&](Cell cell) -> VALUE {
    if (KIND == Scalar || !tile.holds(cell)) return term.scalar;
    return term.view.at(cell.row, cell.column);
  };
  if constexpr (KIND == Elements) {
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
    values[i] = read(tile.cell_at(row, column));
  });
}

// This kernel is for inputs that run across the output, and for triangles. A block takes one tile,
// and `tiles` of them cross the shorter side.
extern "C" __global__ void __launch_bounds__(BLOCK)
    map_tiles(Term x, Term y, Term z, View<RESULT> out, Cell end, Width tiles, int skipped_sign) {
  // Blocks cross that side first, so that those which share cache lines run together.
  Cell which = tiles.cell_at(blockIdx.x);
  if (end.row < end.column) which = {which.column, which.row};
  const Cell corner{which.row * HEIGHT, which.column * WIDTH};
  const unsigned address = reinterpret_cast<Index>(&out.at(corner.row, 0)) / sizeof(RESULT);
  const Tile tile{corner, end, skipped_sign, address, unsigned(out.row_step)};
  VALUE xs[EACH], ys[EACH], zs[EACH];
  load<X_KIND>(x, tile, xs);
  load<Y_KIND>(y, tile, ys);
  load<Z_KIND>(z, tile, zs);
  walk<HEIGHT, WIDTH>([&](unsigned i, unsigned row, unsigned column) {
    const Cell cell = tile.cell_at(row, column);
    if (tile.holds(cell)) out.at(cell.row, cell.column) = FUNCTION(xs[i], ys[i], zs[i]);
  });
}

#endif
