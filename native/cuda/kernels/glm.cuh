// The families and links of generalized linear models, as glm.rs defines them. FAMILY and LINK name
// one of each. Every one is built from a power, which only Tweedie and Power use.

constexpr double LEAST_MEAN = 1e-16;
constexpr double LEAST_COUNT = 0.1;
constexpr double LARGEST = 1.7976931348623157e308;
constexpr double TAU = 6.283185307179586;

// Unlike fmin and fmax, this keeps a NaN.
__device__ double clamp(double x, double least, double most) {
  return x < least ? least : x > most ? most : x;
}

__device__ double log_ratio(double label, double mean) {
  return label > mean / 2 ? log1p((label - mean) / mean) : log(label / mean);
}

__device__ double entropy(double y, double mean) { return y == 0.0 ? 0.0 : y * log_ratio(y, mean); }

struct Gaussian {
  double power;
  __device__ double within_range(double mean) const { return clamp(mean, -LARGEST, LARGEST); }
  __device__ double variance(double) const { return 1.0; }
  __device__ double first_mean(double label, double) const { return label; }
  __device__ double half_deviance(double label, double mean) const {
    return (label - mean) * (label - mean) / 2;
  }
  __device__ double log_likelihood(double label, double weight, double mean,
                                   double dispersion) const {
    const double variance = dispersion / weight;
    return -(log(TAU * variance) + (label - mean) * (label - mean) / variance) / 2;
  }
};

struct Binomial {
  double power;
  __device__ double within_range(double mean) const {
    return clamp(mean, LEAST_MEAN, 1.0 - LEAST_MEAN);
  }
  __device__ double variance(double mean) const { return mean * (1.0 - mean); }
  __device__ double first_mean(double label, double weight) const {
    return within_range((weight * label + 0.5) / (weight + 1.0));
  }
  __device__ double half_deviance(double label, double mean) const {
    return entropy(label, mean) + entropy(1.0 - label, 1.0 - mean);
  }
  __device__ double log_likelihood(double label, double weight, double mean, double) const {
    if (weight < 0.5) return 0.0;
    const double trials = round(weight), wins = round(label * weight);
    const double ways = lgamma(trials + 1.0) - lgamma(wins + 1.0) - lgamma(trials - wins + 1.0);
    return ways + wins * log(mean) + (trials - wins) * log1p(-mean);
  }
};

struct Poisson {
  double power;
  __device__ double within_range(double mean) const { return clamp(mean, LEAST_MEAN, LARGEST); }
  __device__ double variance(double mean) const { return mean; }
  __device__ double first_mean(double label, double) const { return fmax(label, LEAST_COUNT); }
  __device__ double half_deviance(double label, double mean) const {
    return entropy(label, mean) - (label - mean);
  }
  __device__ double log_likelihood(double label, double weight, double mean, double) const {
    return weight * (trunc(label) * log(mean) - mean - lgamma(trunc(label) + 1.0));
  }
};

struct Gamma {
  double power;
  __device__ double within_range(double mean) const { return clamp(mean, LEAST_MEAN, LARGEST); }
  __device__ double variance(double mean) const { return mean * mean; }
  __device__ double first_mean(double label, double) const { return within_range(label); }
  __device__ double half_deviance(double label, double mean) const {
    return (label - mean) / mean - log_ratio(label, mean);
  }
  __device__ double log_likelihood(double label, double weight, double mean,
                                   double dispersion) const {
    const double shape = 1.0 / dispersion, scaled = label / (mean * dispersion);
    return weight * (shape * log(scaled) - scaled - log(label) - lgamma(shape));
  }
};

struct Tweedie {
  double power;
  __device__ double within_range(double mean) const { return clamp(mean, LEAST_MEAN, LARGEST); }
  __device__ double variance(double mean) const { return pow(mean, power); }
  __device__ double first_mean(double label, double) const {
    return label == 0.0 ? LEAST_COUNT : within_range(label);
  }
  __device__ double half_deviance(double label, double mean) const {
    auto gap = [=](double y, double power) { return (pow(y, power) - pow(mean, power)) / power; };
    const double floored = power < 2.0 ? fmax(label, LEAST_COUNT) : label;
    return label * gap(floored, 1.0 - power) - gap(label, 2.0 - power);
  }
  __device__ double log_likelihood(double, double, double, double) const { return nan(""); }
};

struct Identity {
  double power;
  __device__ double predictor(double mean) const { return mean; }
  __device__ double mean(double predictor) const { return predictor; }
  __device__ double slope(double) const { return 1.0; }
};

struct Log {
  double power;
  __device__ double predictor(double mean) const { return log(mean); }
  __device__ double mean(double predictor) const { return exp(predictor); }
  __device__ double slope(double mean) const { return 1.0 / mean; }
};

struct Inverse {
  double power;
  __device__ double predictor(double mean) const { return 1.0 / mean; }
  __device__ double mean(double predictor) const { return 1.0 / predictor; }
  __device__ double slope(double mean) const { return -1.0 / (mean * mean); }
};

struct Sqrt {
  double power;
  __device__ double predictor(double mean) const { return sqrt(mean); }
  __device__ double mean(double predictor) const { return predictor * predictor; }
  __device__ double slope(double mean) const { return 0.5 / sqrt(mean); }
};

struct Logit {
  double power;
  __device__ double predictor(double mean) const { return log(mean / (1.0 - mean)); }
  __device__ double mean(double predictor) const { return 1.0 / (1.0 + exp(-predictor)); }
  __device__ double slope(double mean) const { return 1.0 / (mean * (1.0 - mean)); }
};

struct Probit {
  double power;
  __device__ double predictor(double mean) const { return normcdfinv(mean); }
  __device__ double mean(double predictor) const { return normcdf(predictor); }
  __device__ double slope(double mean) const {
    const double x = predictor(mean);
    return sqrt(TAU) / exp(-x * x / 2);
  }
};

struct CLogLog {
  double power;
  __device__ double predictor(double mean) const { return log(-log1p(-mean)); }
  __device__ double mean(double predictor) const { return -expm1(-exp(predictor)); }
  __device__ double slope(double mean) const { return 1.0 / ((mean - 1.0) * log1p(-mean)); }
};

struct Power {
  double power;
  __device__ double predictor(double mean) const { return pow(mean, power); }
  __device__ double mean(double predictor) const { return pow(predictor, 1.0 / power); }
  __device__ double slope(double mean) const { return power * pow(mean, power - 1.0); }
};

struct Glm {
  FAMILY family;
  LINK link;

  // `powers` has the family's and then the link's.
  __device__ explicit Glm(const double* powers) : family{__ldg(powers)}, link{__ldg(powers + 1)} {}

  __device__ double mean(double predictor) const {
    return family.within_range(link.mean(predictor));
  }
};
