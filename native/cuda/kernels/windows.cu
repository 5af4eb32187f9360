// Windows over images: im2col, col2im and pooling. src/matrix/windows.rs mirrors the structs.
//
// Each thread owns one position or one pixel of a plane, and gathers what it needs. So there are no
// atomics, and equal calls give equal bits. Within a plane all counts fit 31 bits.
//
// For the usual square windows, WINDOW and STRIDE are defined. The loops then unroll, and a thread
// has all its loads in flight at once.

// A divisor with its inverse, as in Width, but in 32 bits.
struct Divisor {
  unsigned value;
  unsigned inverse;

  __device__ int quotient(unsigned number) const {
    const unsigned estimate = __umulhi(number, inverse);
    return estimate + (number - estimate * value >= value);
  }
};

struct Span {
  int from;
  int to;
};

// How a window moves down an image, or across it. Only the positions in `band` take part.
struct Side {
  int size;
  int any_window;
  int padding;
  Divisor any_stride;
  Span band;

#ifdef WINDOW
  __device__ static constexpr int window() { return WINDOW; }
  __device__ static constexpr int stride() { return STRIDE; }
  __device__ static int strides_in(unsigned pixels) { return pixels / STRIDE; }
#else
  __device__ int window() const { return any_window; }
  __device__ int stride() const { return any_stride.value; }
  __device__ int strides_in(unsigned pixels) const { return any_stride.quotient(pixels); }
#endif

  __device__ int positions() const { return band.to - band.from; }

  // The pixel under the window's first tap, which is negative on padding.
  __device__ int origin(int position) const { return position * stride() - padding; }

  // Visits each pixel under the window at a position.
  template <class Visit>
  __device__ void each_pixel(int position, Visit visit) const {
    const int first = origin(position);
#ifdef WINDOW
#pragma unroll
    for (int tap = 0; tap < WINDOW; ++tap) {
      if (unsigned(first + tap) < size) visit(first + tap);
    }
#else
    for (int pixel = max(first, 0); pixel < min(first + window(), size); ++pixel) visit(pixel);
#endif
  }

  // Visits each position at which the window is on a pixel.
  template <class Visit>
  __device__ void each_covering(int pixel, Visit visit) const {
    const int padded = pixel + padding;
    const int from = max(padded < window() ? 0 : strides_in(padded - window()) + 1, band.from);
    const int to = min(strides_in(padded) + 1, band.to);
#ifdef WINDOW
#pragma unroll
    for (int step = 0; step < (WINDOW + STRIDE - 1) / STRIDE; ++step) {
      if (from + step < to) visit(from + step);
    }
#else
    for (int position = from; position < to; ++position) visit(position);
#endif
  }
};

struct Spot {
  Index plane;
  int row;
  int column;
};

// The threads are rows of positions or of pixels, from `first_row` on, in each plane.
struct Sweep {
  Index threads;
  Width plane;
  Divisor width;
  int first_row;
  Side down;
  Side across;

  __device__ Spot spot(Index thread) const {
    const Cell cell = plane.cell_at(thread);
    const int row = width.quotient(cell.column);
    return {cell.row, first_row + row, int(cell.column - row * width.value)};
  }

  __device__ Index pixels() const { return down.size * across.size; }
  __device__ Index positions() const { return down.positions() * across.positions(); }
  __device__ int taps() const { return down.window() * across.window(); }

  // Visits the row and column of each position whose window is on a pixel.
  template <class Visit>
  __device__ void each_covering(Spot pixel, Visit visit) const {
    down.each_covering(pixel.row, [&](int row) {
      across.each_covering(pixel.column, [&](int column) { visit(row, column); });
    });
  }

  // Visits the index of each pixel under the window at a position.
  template <class Visit>
  __device__ void each_pixel(Spot position, Visit visit) const {
    down.each_pixel(position.row, [&](int y) {
      across.each_pixel(position.column, [&](int x) { visit(y * across.size + x); });
    });
  }
};

#define EACH_THREAD(sweep)                                                                  \
  for (Index thread = Index(blockIdx.x) * blockDim.x + threadIdx.x; thread < sweep.threads; \
       thread += Index(gridDim.x) * blockDim.x)

extern "C" __global__ void unfold(Sweep sweep, const VALUE* __restrict__ images,
                                  VALUE* __restrict__ columns) {
  const Side down = sweep.down, across = sweep.across;
  const Index positions = sweep.positions();
  EACH_THREAD(sweep) {
    const Spot at = sweep.spot(thread);
    const VALUE* image = images + at.plane * sweep.pixels();
    VALUE* out = columns + thread + at.plane * (sweep.taps() - 1) * positions;
    const int top = down.origin(at.row), left = across.origin(at.column);
    for (int y = top; y < top + down.window(); ++y) {
      for (int x = left; x < left + across.window(); ++x, out += positions) {
        const bool is_inside = unsigned(y) < down.size && unsigned(x) < across.size;
        *out = is_inside ? image[y * across.size + x] : 0;
      }
    }
  }
}

extern "C" __global__ void fold(Sweep sweep, VALUE* __restrict__ images,
                                const VALUE* __restrict__ columns) {
  const Side down = sweep.down, across = sweep.across;
  const Index positions = sweep.positions();
  EACH_THREAD(sweep) {
    const Spot at = sweep.spot(thread);
    const VALUE* taps = columns + at.plane * sweep.taps() * positions;
    VALUE& pixel = images[at.plane * sweep.pixels() + at.row * across.size + at.column];
    VALUE sum = down.band.from == 0 ? 0 : pixel;
    sweep.each_covering(at, [&](int row, int column) {
      const int tap =
          (at.row - down.origin(row)) * across.window() + at.column - across.origin(column);
      sum += taps[tap * positions + (row - down.band.from) * across.positions() + column];
    });
    pixel = sum;
  }
}

struct Greatest {
  VALUE value;
  int pixel;
};

// A NaN is the greatest, and the first wins.
__device__ Greatest greatest(const Sweep& sweep, Index thread, const VALUE* __restrict__ images) {
  const Spot at = sweep.spot(thread);
  const VALUE* image = images + at.plane * sweep.pixels();
  Greatest best{0, -1};
  sweep.each_pixel(at, [&](int pixel) {
    const VALUE value = image[pixel];
    if (best.pixel < 0 || (!(value <= best.value) && !isnan(best.value))) best = {value, pixel};
  });
  return best;
}

extern "C" __global__ void pool_max(Sweep sweep, const VALUE* __restrict__ images,
                                    VALUE* __restrict__ outputs) {
  EACH_THREAD(sweep) outputs[thread] = greatest(sweep, thread, images).value;
}

extern "C" __global__ void find_winners(Sweep sweep, const VALUE* __restrict__ images,
                                        int* __restrict__ winners) {
  EACH_THREAD(sweep) winners[thread] = greatest(sweep, thread, images).pixel;
}

extern "C" __global__ void pool_average(Sweep sweep, const VALUE* __restrict__ images,
                                        VALUE* __restrict__ outputs) {
  EACH_THREAD(sweep) {
    const Spot at = sweep.spot(thread);
    const VALUE* image = images + at.plane * sweep.pixels();
    double sum = 0;
    sweep.each_pixel(at, [&](int pixel) { sum += image[pixel]; });
    outputs[thread] = VALUE(sum / sweep.taps());
  }
}

// With no winners, this is the average's backward pass.
extern "C" __global__ void unpool(Sweep sweep, const VALUE* __restrict__ gradients,
                                  const int* __restrict__ winners, VALUE* __restrict__ images) {
  EACH_THREAD(sweep) {
    const Spot at = sweep.spot(thread);
    const int pixel = at.row * sweep.across.size + at.column;
    // The share is applied before the sum, which could overflow otherwise.
    const VALUE share = winners ? 1 : VALUE(1) / sweep.taps();
    VALUE sum = 0;
    sweep.each_covering(at, [&](int row, int column) {
      const Index position = at.plane * sweep.positions() + row * sweep.across.positions() + column;
      const VALUE gradient = gradients[position];
      if (!winners || winners[position] == pixel) sum += share * gradient;
    });
    images[thread] = sum;
  }
}
