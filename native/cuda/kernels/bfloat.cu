// Rounds a batch of matrices of floats to bfloat16, to the nearest and on a tie to even.

__device__ inline unsigned short rounded(float value) {
  const unsigned bits = __float_as_uint(value);
  return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// Each matrix has `height` lines. Those of the output follow each other, `pitch` apart.
extern "C" __global__ void to_bfloat(View<float> x, Index matrix_step, Width height, Width width,
                                     Index packs, unsigned short* out, Index pitch) {
  const Index index = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (index >= packs) return;
  const Cell cell = width.cell_at(index), line = height.cell_at(cell.row);
  x.start += line.row * matrix_step;
  const Pack<float> values = x.pack(line.column, cell.column);
  Pack<unsigned short> results;
#pragma unroll
  for (int i = 0; i < VECTOR; i++) results.at[i] = rounded(values.at[i]);
  View<unsigned short>{out, pitch, 1}.pack(cell.row, cell.column) = results;
}
