// Gives the centres that a search found as the doubles that a pass returns.

extern "C" __global__ void widen(const unsigned* __restrict__ centres, unsigned slots,
                                 double* __restrict__ values) {
  const unsigned slot = blockIdx.x * blockDim.x + threadIdx.x;
  if (slot < slots) values[slot] = centres[slot];
}
