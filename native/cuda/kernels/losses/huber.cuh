// Huber's loss with a scale. The extra term is its slope in the scale.

__device__ Term term(double margin, double label, double weight, const double* parameters) {
  const double scale = __ldg(parameters + 1), epsilon = __ldg(parameters + 2);
  const double error = margin - (label - __ldg(parameters));
  const double slope = fmin(fmax(error / scale, -epsilon), epsilon);
  const double by_scale = (1.0 - slope * slope) / 2;
  return {weight * (slope * error + by_scale * scale), weight * slope, weight * by_scale};
}
