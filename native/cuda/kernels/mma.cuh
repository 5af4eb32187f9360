// Small matrix products in double precision, on tensor cores where they can do that.

// C (8 x 8) += A (8 x 4) B (4 x 8) across a warp. A lane holds A[lane / 4][lane % 4],
// B[lane % 4][lane / 4], and two neighbours of C from [lane / 4][lane % 4 * 2].
__device__ void multiply_add(double a, double b, double (&c)[2]) {
#if __CUDA_ARCH__ >= 800
  asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
               : "+d"(c[0]), "+d"(c[1])
               : "d"(a), "d"(b));
#else
  const unsigned lane = threadIdx.x % WARP;
  for (unsigned k = 0; k < 4; k++) {
    double left = __shfl_sync(ALL_LANES, a, lane / 4 * 4 + k);
    c[0] += left * __shfl_sync(ALL_LANES, b, lane % 4 * 8 + k);
    c[1] += left * __shfl_sync(ALL_LANES, b, lane % 4 * 8 + 4 + k);
  }
#endif
}

// The same for 16 rows, of which the second eight are in a[1] and c[1]. Only this shape reaches the
// full speed of compute capability 9.
__device__ void multiply_add(const double (&a)[2], double b, double (&c)[2][2]) {
#if __CUDA_ARCH__ >= 900
  asm volatile(
      "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
      "{%0, %1, %2, %3};"
      : "+d"(c[0][0]), "+d"(c[0][1]), "+d"(c[1][0]), "+d"(c[1][1])
      : "d"(a[0]), "d"(a[1]), "d"(b));
#else
  multiply_add(a[0], b, c[0]);
  multiply_add(a[1], b, c[1]);
#endif
}
