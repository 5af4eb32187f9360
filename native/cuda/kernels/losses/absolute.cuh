// The absolute error, with no slope.

__device__ Term term(double margin, double label, double weight, const double* parameters) {
  return {weight * fabs(margin - (label - __ldg(parameters))), 0.0, 0.0};
}
