// Repeats a pattern of 8 bytes over any range of bytes.
//
// The byte of the pattern that an address takes is that address modulo 8.

extern "C" __global__ void fill(unsigned long long start, unsigned long long end,
                                unsigned long long pattern) {
  constexpr unsigned PACK = sizeof(ulonglong2);
  const unsigned long long thread = 1ull * blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned long long step = 1ull * gridDim.x * blockDim.x * PACK;
  for (auto pack = start / PACK * PACK + thread * PACK; pack < end; pack += step) {
    if (pack >= start && pack + PACK <= end) {
      *reinterpret_cast<ulonglong2*>(pack) = {pattern, pattern};
      continue;
    }
    for (auto byte = max(pack, start); byte < min(pack + PACK, end); ++byte) {
      *reinterpret_cast<unsigned char*>(byte) = pattern >> byte % 8 * 8;
    }
  }
}
