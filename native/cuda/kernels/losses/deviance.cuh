// Half a generalized linear model's deviance. The extra term is the squared Pearson residual.

__device__ Term term(double margin, double label, double weight, const double* parameters) {
  const Glm glm(parameters);
  const double mean = glm.mean(margin), relative = (mean - label) / glm.family.variance(mean);
  return {weight * glm.family.half_deviance(label, mean),
          weight * (relative / glm.link.slope(mean)), weight * (relative * (mean - label))};
}
