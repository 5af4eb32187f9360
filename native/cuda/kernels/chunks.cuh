// What the kernels over resident rows share. VALUE is the type in which the values are stored.

constexpr unsigned WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffffu;
constexpr unsigned MOST_CHUNKS = 256;
constexpr unsigned WEIGHTED = 1u << 31;

// One launch's chunks, passed by value. The work is cut into tiles of rows: every chunk counts as
// `tiles_each` of them, some of which may lie beyond its end.
struct Chunks {
  const char* starts[MOST_CHUNKS];
  // With the WEIGHTED bit.
  unsigned rows[MOST_CHUNKS];
  unsigned tiles_each;
  unsigned tiles;
  // The rows of the longest chunk.
  unsigned slots_each;
};

// The offsets are those of ChunkLayout.
struct Chunk {
  const char* start;
  unsigned rows;
  bool is_weighted;

  __device__ const double* labels() const { return reinterpret_cast<const double*>(start); }
  __device__ double label(unsigned row) const { return __ldg(labels() + row); }
  __device__ double weight(unsigned row) const {
    return is_weighted ? __ldg(labels() + rows + row) : 1.0;
  }
  __device__ unsigned target_bytes() const { return rows * (is_weighted ? 16 : 8); }
  __device__ const VALUE* values_after(unsigned bytes) const {
    return reinterpret_cast<const VALUE*>(start + (bytes + 127) / 128 * 128);
  }
  __device__ const VALUE* dense_values() const { return values_after(target_bytes()); }
  __device__ const unsigned* pointers() const {
    return reinterpret_cast<const unsigned*>(start + target_bytes());
  }
  __device__ const VALUE* sparse_values() const {
    return values_after(target_bytes() + 4 * (rows + 1));
  }
  __device__ const unsigned* columns() const {
    return reinterpret_cast<const unsigned*>(sparse_values() + __ldg(pointers() + rows));
  }
};

struct Tile {
  Chunk chunk;
  unsigned first_row;
  // That of the first row, in arrays that have `slots_each` for every chunk.
  unsigned first_slot;

  __device__ Tile(const Chunks& chunks, unsigned index, unsigned height) {
    unsigned owner = index / chunks.tiles_each, rows = chunks.rows[owner];
    chunk = {chunks.starts[owner], rows & ~WEIGHTED, (rows & WEIGHTED) != 0};
    first_row = (index - owner * chunks.tiles_each) * height;
    first_slot = owner * chunks.slots_each + first_row;
  }
  __device__ bool is_empty() const { return first_row >= chunk.rows; }
};

// Sums over the lanes whose numbers differ only in the bits from FIRST up to, but not including,
// END. Each of them gets the same bits.
template <unsigned FIRST = 1, unsigned END = WARP>
__device__ double sum_lanes(double value) {
#pragma unroll
  for (unsigned bit = FIRST; bit < END; bit *= 2) value += __shfl_xor_sync(ALL_LANES, value, bit);
  return value;
}

// A partial sum has one owner, so the order of its terms is fixed.
__device__ void add_partial(double* partial, double value, bool is_first) {
  *partial = is_first ? value : *partial + value;
}

// Atomic additions come in no fixed order, which would change the last bits of a floating-point sum
// from run to run. So scattered sums are kept in 64-bit integers, scaled so that they cannot
// overflow. A few sums have several copies, so that the additions do not queue for them.
using Fixed = unsigned long long;

__device__ void add_fixed(Fixed* sum, double scaled) { atomicAdd(sum, __double2ll_rn(scaled)); }

// The total of one sum's copies, which lie `count` apart, still scaled.
__device__ double sum_copies(const Fixed* sum, unsigned copies, size_t count) {
  Fixed total = 0;
  for (unsigned copy = 0; copy < copies; copy++) total += sum[copy * count];
  return static_cast<long long>(total);
}
