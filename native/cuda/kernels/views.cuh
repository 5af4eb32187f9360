// Strided matrices, as the kernels on resident matrices take them. src/matrix/views.rs mirrors
// this.
//
// VALUE is the element type. VECTOR elements of a row are moved at once: above 1, rows are whole
// packs that start on multiples of 16 bytes.

#ifndef VECTOR
#define VECTOR 1
#endif

using Index = long long;

constexpr unsigned WARP = 32;
constexpr unsigned ALL_LANES = ~0u;

template <class T>
struct alignas(sizeof(T) * VECTOR) Pack {
  T at[VECTOR];
};

template <class T>
struct View {
  T* start;
  Index row_step;
  Index column_step;

  __device__ T& at(Index row, Index column) const {
    return start[row * row_step + column * column_step];
  }

  __device__ Pack<T>& pack(Index row, Index index) const {
    const Index along = VECTOR > 1 ? index * VECTOR : index * column_step;
    return *reinterpret_cast<Pack<T>*>(start + row * row_step + along);
  }
};

// An element's row and column.
struct Cell {
  Index row;
  Index column;
};

// A row's length. Multiplying by its inverse is several times cheaper than a 64-bit division.
struct Width {
  Index value;
  unsigned long long inverse;

  __device__ Cell cell_at(Index index) const {
    const Index row = __umul64hi(index, inverse);
    const Index column = index - row * value;
    return column < value ? Cell{row, column} : Cell{row + 1, column - value};
  }
};

__device__ inline VALUE negative_infinity() { return __int_as_float(0xff800000); }
