// Half the squared error.

__device__ Term term(double margin, double label, double weight, const double* parameters) {
  const double error = margin - (label - __ldg(parameters));
  return {weight * error * error / 2, weight * error, 0.0};
}
