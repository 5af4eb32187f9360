// Small matrix products in double precision, on tensor cores where they can do that. Other
// arithmetic in doubles queues for the same units, so a loop of these should have little of it.

#if __CUDA_ARCH__ < 800
// Inlined into an unrolled loop, this would take a minute to compile.
__device__ __noinline__ double2 multiply_add_by_shuffles(double a, double b, double2 c) {
  const unsigned lane = threadIdx.x % WARP;
  for (unsigned k = 0; k < 4; k++) {
    double left = __shfl_sync(ALL_LANES, a, lane / 4 * 4 + k);
    c.x += left * __shfl_sync(ALL_LANES, b, lane % 4 * 8 + k);
    c.y += left * __shfl_sync(ALL_LANES, b, lane % 4 * 8 + 4 + k);
  }
  return c;
}
#endif

// C (8 x 8) += A (8 x 4) B (4 x 8) across a warp. A lane holds A[lane / 4][lane % 4],
// B[lane % 4][lane / 4], and two neighbours of C from [lane / 4][lane % 4 * 2].
__device__ void multiply_add(double a, double b, double (&c)[2]) {
#if __CUDA_ARCH__ >= 800
  asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
               : "+d"(c[0]), "+d"(c[1])
               : "d"(a), "d"(b));
#else
  const double2 sums = multiply_add_by_shuffles(a, b, {c[0], c[1]});
  c[0] = sums.x;
  c[1] = sums.y;
#endif
}

// The same for 16 rows and 8 terms: a[terms][rows], b[terms] and c[rows] each hold both halves.
// Only such shapes reach the full speed of compute capability 9.
__device__ void multiply_add(const double (&a)[2][2], const double (&b)[2], double (&c)[2][2]) {
#if __CUDA_ARCH__ >= 900
  asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
      "{%8, %9}, {%0, %1, %2, %3};"
      : "+d"(c[0][0]), "+d"(c[0][1]), "+d"(c[1][0]), "+d"(c[1][1])
      : "d"(a[0][0]), "d"(a[0][1]), "d"(a[1][0]), "d"(a[1][1]), "d"(b[0]), "d"(b[1]));
#else
  for (unsigned part = 0; part < 4; part++)
    multiply_add(a[part / 2][part % 2], b[part / 2], c[part % 2]);
#endif
}

// Starts a copy to shared memory that takes no register, or fills that memory with zeros.
template <unsigned BYTES>
__device__ void stage(void* to, const void* from, bool is_real = true) {
#if __CUDA_ARCH__ >= 800
  const unsigned address = __cvta_generic_to_shared(to), size = is_real ? BYTES : 0;
  if (BYTES == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(from),
                 "r"(size));
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;" ::"r"(address), "l"(from),
                 "r"(size), "n"(BYTES));
  }
#else
  for (unsigned word = 0; word < BYTES / 4; word++) {
    static_cast<unsigned*>(to)[word] = is_real ? static_cast<const unsigned*>(from)[word] : 0;
  }
#endif
}

// Waits for all that the block has staged.
__device__ void await_staged() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  __syncthreads();
}
