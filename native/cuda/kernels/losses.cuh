// The term of a row that has one margin. LOSS is the number of a Loss.

enum Loss { LOGISTIC, SQUARED, ABSOLUTE };

struct Term {
  double loss;
  double residual;
};

// `intercepts` has the intercept, and then the label's origin.
__device__ Term single_term(double margin, double label, double weight, const double* intercepts) {
  const double error = LOSS == LOGISTIC ? 0.0 : margin - (label - __ldg(intercepts + 1));
  if (LOSS == SQUARED) return {weight * error * error / 2, weight * error};
  if (LOSS == ABSOLUTE) return {weight * fabs(error), 0.0};
  double sign = label == 0.0 ? 1.0 : -1.0;
  double wrongness = sign * margin;
  double decay = exp(-fabs(wrongness));
  return {weight * (fmax(wrongness, 0.0) + log1p(decay)),
          sign * weight * (wrongness >= 0.0 ? 1.0 : decay) / (1.0 + decay)};
}
