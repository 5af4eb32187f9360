// `Feature` of `binning.rs`.
struct Feature {
  unsigned column, bins, first, zero_bin;

  __device__ bool is_categorical() const { return first == ~0u; }
};
