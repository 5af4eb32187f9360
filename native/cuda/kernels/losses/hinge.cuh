// The hinge with a rounded corner. The extra term is the exact hinge.

__device__ Term term(double margin, double label, double weight, const double* parameters) {
  const double smoothing = __ldg(parameters), sign = sign_of(label);
  const double hinge = fmax(1.0 + sign * margin, 0.0);
  const double share = hinge < smoothing ? hinge / smoothing : hinge > 0.0;
  return {weight * (share * (hinge - share * smoothing / 2)), weight * (sign * share),
          weight * hinge};
}
