// A generalized linear model's negative log likelihood, with no slope.

__device__ Term term(double margin, double label, double weight, const double* parameters) {
  const Glm glm(parameters);
  const double dispersion = __ldg(parameters + 2);
  return {-glm.family.log_likelihood(label, weight, glm.mean(margin), dispersion), 0.0, 0.0};
}
