// Puts the centres that a search found in place of its distances, as the doubles that a pass
// returns.

extern "C" __global__ void number_rows(double* __restrict__ distances,
                                       const unsigned* __restrict__ centres,
                                       const double* __restrict__ scales, unsigned slots,
                                       unsigned is_unchecked) {
  const unsigned slot = blockIdx.x * blockDim.x + threadIdx.x;
  if (slot >= slots) return;
  // This is the rule of Assign::is_sound. Unchecked rows have no weights, so a factor is a scale.
  const bool is_sound = distances[slot] < 1e290 && scales[slot] > 1e-140 && scales[slot] < 1e140;
  distances[slot] = is_sound || !is_unchecked ? centres[slot] : nan("");
}
