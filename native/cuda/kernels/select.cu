// Picks rows by their numbers, and each row's greatest values.

extern "C" __global__ void gather(View<VALUE> x, const double* rows, View<VALUE> out, Index packs,
                                  Width width) {
  const Index index = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (index >= packs) return;
  const Cell cell = width.cell_at(index);
  out.pack(cell.row, cell.column) = x.pack(Index(rows[cell.row]), cell.column);
}

using Key = unsigned long long;

constexpr int KEY_BITS = 8 * sizeof(VALUE), DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS;

// A number that rises with the value, and is greatest for a NaN.
__device__ inline Key key_of(VALUE value) {
  const VALUE plain = value == 0 ? 0 : value;
  const Key bits =
      sizeof(VALUE) == 4 ? Key{__float_as_uint(plain)} << 32 : Key(__double_as_longlong(plain));
  const Key ordered = bits >> 63 ? ~bits : bits | 1ull << 63;
  return (value != value ? ~0ull : ordered) >> (64 - KEY_BITS);
}

// The key of the last value that is taken, and how many values with that key are taken.
struct Bar {
  Key key;
  unsigned ties;
};

// Finds the key a digit at a time, by counting the values that have the digits so far.
__device__ inline Bar find_bar(View<VALUE> x, Index row, unsigned width, unsigned count) {
  __shared__ unsigned counts[DIGITS];
  __shared__ Bar found;
  Bar bar{0, count};
  for (int shift = KEY_BITS - DIGIT_BITS; shift >= 0; shift -= DIGIT_BITS) {
    for (unsigned digit = threadIdx.x; digit < DIGITS; digit += blockDim.x) counts[digit] = 0;
    __syncthreads();
    for (unsigned column = threadIdx.x; column < width; column += blockDim.x) {
      const Key key = key_of(x.at(row, column)) >> shift;
      if (key >> DIGIT_BITS == bar.key) atomicAdd(&counts[key % DIGITS], 1);
    }
    __syncthreads();
    if (threadIdx.x == 0) {
      unsigned digit = DIGITS - 1;
      while (counts[digit] < bar.ties) bar.ties -= counts[digit--];
      found = {bar.key << DIGIT_BITS | digit, bar.ties};
    }
    __syncthreads();
    bar = found;
  }
  return bar;
}

// Lists the values above the bar in any order, and then the first of those on it.
__device__ inline void take(View<VALUE> x, Index row, unsigned width, Bar bar, unsigned count,
                            VALUE* values, double* columns) {
  __shared__ unsigned above, warps_ties[WARP];
  if (threadIdx.x == 0) above = 0;
  __syncthreads();
  const unsigned lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
  for (unsigned first = 0, ties = 0; first < width; first += blockDim.x) {
    const unsigned column = first + threadIdx.x;
    const VALUE value = column < width ? x.at(row, column) : 0;
    const bool is_tie = column < width && key_of(value) == bar.key;
    unsigned place = column < width && key_of(value) > bar.key ? atomicAdd(&above, 1) : count;
    if (ties < bar.ties && __syncthreads_or(is_tie)) {
      const unsigned ballot = __ballot_sync(ALL_LANES, is_tie);
      if (lane == 0) warps_ties[warp] = __popc(ballot);
      __syncthreads();
      unsigned rank = ties + __popc(ballot & ((1u << lane) - 1));
      for (unsigned other = 0; other < blockDim.x / WARP; other++) {
        rank += other < warp ? warps_ties[other] : 0;
        ties += warps_ties[other];
      }
      if (is_tie && rank < bar.ties) place = count - bar.ties + rank;
    }
    if (place < count) values[place] = value, columns[place] = column;
  }
  __syncthreads();
}

// A bitonic network whose comparisons all point one way, so that it sorts any count.
__device__ inline void sort(unsigned count, VALUE* values, double* columns) {
  for (unsigned half = 1; half < count; half *= 2) {
    for (unsigned step = half; step > 0; step /= 2) {
      for (unsigned at = threadIdx.x; at < count; at += blockDim.x) {
        const unsigned other = at ^ (step == half ? 2 * half - 1 : step);
        if (other < at || other >= count) continue;
        const VALUE first = values[at], second = values[other];
        const double column = columns[at];
        if (key_of(first) == key_of(second) ? column > columns[other]
                                            : key_of(first) < key_of(second)) {
          values[at] = second, values[other] = first;
          columns[at] = columns[other], columns[other] = column;
        }
      }
      __syncthreads();
    }
  }
}

// A block takes a row, and both outputs are packed by rows.
extern "C" __global__ void __launch_bounds__(1024)
    top_k(View<VALUE> x, unsigned width, unsigned count, VALUE* values, double* columns) {
  const Index row = blockIdx.x;
  values += row * count, columns += row * count;
  take(x, row, width, find_bar(x, row, width, count), count, values, columns);
  sort(count, values, columns);
}
