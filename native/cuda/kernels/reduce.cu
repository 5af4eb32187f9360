// Reductions, each in an order that only the shape and the launch decide.
//
// An output is shared among `parts` blocks. If there are several, they write partial results, and
// `finish` merges those. REDUCTION names a struct below. ONE_LINE says that an output's elements
// are one row.

// A reduction that adds its terms, always as doubles.
// The flags are enumerators, because a static member would take device memory.
struct Summing {
  using Number = double;
  enum : bool { IS_SUM = true, HAS_INDEX = false, READS_Y = false };
  __device__ static double result(double total, double) { return total; }
};

// A reduction that finds its greatest term. Comparing floats as floats is exact, and much cheaper.
struct Comparing {
  using Number = VALUE;
  enum : bool { IS_SUM = false, HAS_INDEX = false, READS_Y = false };
  __device__ static double result(VALUE greatest, double) { return greatest; }
};

// Each of firesteel-core's Reductions, under its own name. The last parameter is the scale.
struct Sum : Summing {
  __device__ static Number term(VALUE x, VALUE, double) { return x; }
  __device__ static double result(double total, double scale) { return total / scale; }
};

struct SumOfMagnitudes : Summing {
  __device__ static Number term(VALUE x, VALUE, double) { return fabs(x); }
};

struct SumOfSquares : Summing {
  __device__ static Number term(VALUE x, VALUE, double scale) { return (x * scale) * (x * scale); }
};

struct Dot : Summing {
  enum : bool { READS_Y = true };
  __device__ static Number term(VALUE x, VALUE y, double) { return double{x} * y; }
};

struct NonZeros : Summing {
  __device__ static Number term(VALUE x, VALUE, double) { return x != 0 ? 1.0 : 0.0; }
};

struct Min : Comparing {
  __device__ static Number term(VALUE x, VALUE, double) { return -x; }
  __device__ static double result(VALUE greatest, double) { return -greatest; }
};

struct Max : Comparing {
  __device__ static Number term(VALUE x, VALUE, double) { return x; }
};

struct MaxMagnitude : Comparing {
  __device__ static Number term(VALUE x, VALUE, double) { return fabs(x); }
};

struct ArgMin : Min {
  enum : bool { HAS_INDEX = true };
};

struct ArgMax : Max {
  enum : bool { HAS_INDEX = true };
};

struct ArgMaxMagnitude : MaxMagnitude {
  enum : bool { HAS_INDEX = true };
};

using Number = REDUCTION::Number;
constexpr bool IS_SUM = REDUCTION::IS_SUM, HAS_INDEX = REDUCTION::HAS_INDEX;

struct alignas(16) Partial {
  Number value;
  Index index;

  __device__ static Partial none() { return {IS_SUM ? 0 : negative_infinity(), ~0ull >> 1}; }

  // A NaN beats every number.
  __device__ bool loses_to(Number other) const { return !(other <= value) && value == value; }

  __device__ void merge(Partial other) {
    if (IS_SUM) {
      value += other.value;
    } else if (loses_to(other.value) ||
               (HAS_INDEX && !other.loses_to(value) && other.index < index)) {
      *this = other;
    }
  }
};

struct Results {
  void* out;
  Partial* partials;
  double scale;
  Index outputs;
  unsigned parts;
  unsigned are_floats;

  __device__ void store(Index output, Partial all) const {
    const double value = HAS_INDEX ? double(all.index) : REDUCTION::result(all.value, scale);
    if (are_floats) {
      static_cast<float*>(out)[output] = value;
    } else {
      static_cast<double*>(out)[output] = value;
    }
  }

  __device__ void store_part(Index output, unsigned part, Partial partial) const {
    if (parts == 1) return store(output, partial);
    partials[output * parts + part] = partial;
  }
};

// Merges over `group` neighbouring threads, a power of two, into the first of them.
__device__ inline Partial merge_group(Partial mine, unsigned group) {
  __shared__ Partial warps[BLOCK / WARP];
  for (unsigned step = min(group, WARP) / 2; step > 0; step /= 2) {
    mine.merge({__shfl_down_sync(ALL_LANES, mine.value, step),
                HAS_INDEX ? __shfl_down_sync(ALL_LANES, mine.index, step) : 0});
  }
  if (group <= WARP) return mine;
  if (threadIdx.x % WARP == 0) warps[threadIdx.x / WARP] = mine;
  __syncthreads();
  if ((threadIdx.x & (group - 1)) == 0) {
    for (unsigned i = 1; i < group / WARP; i++) mine.merge(warps[threadIdx.x / WARP + i]);
  }
  return mine;
}

// This kernel is for outputs whose `packs` lie along lines: each row, or else all rows together. A
// step down and a step across add `index_steps` to an index.
extern "C" __global__ void __launch_bounds__(BLOCK)
    reduce_along(View<VALUE> x, View<VALUE> y, Results results, Index packs, Width width,
                 Cell index_steps, unsigned group_bits) {
  const unsigned group = 1 << group_bits, lane = threadIdx.x & (group - 1);
  const unsigned part = blockIdx.x % results.parts;
  const Index output =
      Index{blockIdx.x / results.parts} * (BLOCK >> group_bits) + (threadIdx.x >> group_bits);
  const Index end = output < results.outputs ? packs : 0, round = group * LOADS;
  const auto cell_of = [&](Index at) { return ONE_LINE ? Cell{output, at} : width.cell_at(at); };

  Partial mine = Partial::none();
  for (Index first = part * round + lane; first < end; first += results.parts * round) {
    Pack<VALUE> xs[LOADS], ys[LOADS];
#pragma unroll
    for (int i = 0; i < LOADS; i++) {
      if (first + i * group >= end) continue;
      const Cell cell = cell_of(first + i * group);
      xs[i] = x.pack(cell.row, cell.column);
      ys[i] = REDUCTION::READS_Y ? y.pack(cell.row, cell.column) : xs[i];
    }
#pragma unroll
    for (int i = 0; i < LOADS; i++) {
      if (first + i * group >= end) continue;
      Number best = REDUCTION::term(xs[i].at[0], ys[i].at[0], results.scale);
      int offset = 0;
#pragma unroll
      for (int j = 1; j < VECTOR; j++) {
        const Number next = REDUCTION::term(xs[i].at[j], ys[i].at[j], results.scale);
        if (IS_SUM) {
          best += next;
        } else if (Partial{best}.loses_to(next)) {
          best = next, offset = j;
        }
      }
      const Cell cell = cell_of(first + i * group);
      const Index column = cell.column * VECTOR + offset;
      mine.merge(
          {best, ONE_LINE ? column : cell.row * index_steps.row + column * index_steps.column});
    }
  }
  mine = merge_group(mine, group);
  if (lane == 0 && output < results.outputs) results.store_part(output, part, mine);
}

// This kernel is for outputs that lie across the lines: each column. A block takes `span` packs of
// each line.
extern "C" __global__ void __launch_bounds__(BLOCK)
    reduce_across(View<VALUE> x, Results results, Index lines, unsigned span) {
  __shared__ Partial strands[BLOCK * VECTOR];
  const unsigned depth = BLOCK / span, strand = threadIdx.x / span;
  const unsigned bands = gridDim.x / results.parts, part = blockIdx.x / bands;
  const Index pack = Index{blockIdx.x % bands} * span + threadIdx.x % span;
  const bool has_work = strand < depth && pack * VECTOR < results.outputs;
  const Index end = has_work ? lines : 0, round = depth * LOADS;

  Partial mine[VECTOR];
  for (Partial& partial : mine) partial = {Partial::none().value, part * round + strand};
  for (Index first = part * round + strand; first < end; first += results.parts * round) {
    Pack<VALUE> xs[LOADS];
#pragma unroll
    for (int i = 0; i < LOADS; i++) {
      if (first + i * depth < end) xs[i] = x.pack(first + i * depth, pack);
    }
#pragma unroll
    for (int i = 0; i < LOADS; i++) {
      if (first + i * depth >= end) continue;
#pragma unroll
      for (int j = 0; j < VECTOR; j++) {
        const Number next = REDUCTION::term(xs[i].at[j], 0, results.scale);
        // This thread's lines ascend, so a tie changes nothing.
        if (IS_SUM) {
          mine[j].value += next;
        } else if (mine[j].loses_to(next)) {
          mine[j] = {next, first + i * depth};
        }
      }
    }
  }
#pragma unroll
  for (int j = 0; j < VECTOR; j++) strands[j * BLOCK + threadIdx.x] = mine[j];
  __syncthreads();
  for (unsigned slot = threadIdx.x; slot < span * VECTOR; slot += BLOCK) {
    const Index output = Index{blockIdx.x % bands} * span * VECTOR + slot;
    const Partial* column = &strands[slot % VECTOR * BLOCK + slot / VECTOR];
    Partial all = column[0];
    for (unsigned other = 1; other < depth; other++) all.merge(column[other * span]);
    if (output < results.outputs) results.store_part(output, part, all);
  }
}

extern "C" __global__ void __launch_bounds__(BLOCK) finish(Results results, unsigned group_bits) {
  const unsigned group = 1 << group_bits, lane = threadIdx.x & (group - 1);
  const Index output = Index{blockIdx.x} * (BLOCK >> group_bits) + (threadIdx.x >> group_bits);
  Partial mine = Partial::none();
  if (output < results.outputs) {
#pragma unroll 4
    for (unsigned part = lane; part < results.parts; part += group) {
      mine.merge(results.partials[output * results.parts + part]);
    }
  }
  mine = merge_group(mine, group);
  if (lane == 0 && output < results.outputs) results.store(output, mine);
}
