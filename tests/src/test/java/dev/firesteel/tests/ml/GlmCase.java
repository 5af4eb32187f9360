package dev.firesteel.tests.ml;

import dev.firesteel.ComputeContext;
import dev.firesteel.ml.GlmTrainer;
import dev.firesteel.ml.TrainingSet;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Consumer;

/** Weighted rows with offsets that suit one family and link, and that model's textbook formulas. */
public final class GlmCase {
  private static final Map<String, Double> VARIANCE_POWERS =
      Map.of("gaussian", 0.0, "binomial", Double.NaN, "poisson", 1.0, "gamma", 2.0);
  private static final Map<String, Double> LINK_POWERS =
      Map.of("identity", 1.0, "log", 0.0, "inverse", -1.0, "sqrt", 0.5);
  private static final int ROWS = 240;
  private static final int WIDTH = 4;

  public final String family;

  /** The link's name, or null for a Tweedie family. */
  public final String link;

  public final double variancePower;
  public final double linkPower;
  public final Table table = new Table(new double[ROWS][WIDTH], new double[ROWS], new double[ROWS]);
  public final double[] offsets = new double[ROWS];

  private GlmCase(String family, String link, double variancePower, double linkPower) {
    this.family = family;
    this.link = link;
    this.variancePower = variancePower;
    this.linkPower = linkPower;
    Random random = new Random(toString().hashCode());
    boolean isBinomial = family.equals("binomial");
    double centre = isBinomial ? -0.3 : linkPower == 0 ? 1.5 : Math.pow(4, linkPower);
    double reach = isBinomial || linkPower == 0 ? 0.6 : centre / 8;
    for (int row = 0; row < ROWS; row++) {
      offsets[row] = reach * (random.nextDouble() - 0.3);
      double predictor = centre + offsets[row];
      for (int column = 0; column < WIDTH; column++) {
        // The first feature is always positive, so that a model with no intercept has a fit.
        double value = column == 0 ? 5 + random.nextDouble() : random.nextDouble() * 2 - 1;
        value = column > 0 && random.nextBoolean() ? 0 : value;
        table.rows[row][column] = value * Math.pow(3, column - 1);
        predictor += reach * (column == 0 ? value - 5.5 : value / column);
      }
      table.weights[row] = isBinomial ? 1 + random.nextInt(4) : 0.5 + random.nextInt(5) / 2.0;
      table.labels[row] = draw(random, mean(predictor), (int) table.weights[row]);
    }
  }

  public static GlmCase of(String family, String link) {
    return new GlmCase(
        family, link, VARIANCE_POWERS.get(family), LINK_POWERS.getOrDefault(link, Double.NaN));
  }

  public static GlmCase tweedie(double variancePower, double linkPower) {
    return new GlmCase("tweedie", null, variancePower, linkPower);
  }

  /** Every named family with each of its links, and Tweedie families of each kind. */
  public static List<GlmCase> all() {
    List<GlmCase> all = new ArrayList<>();
    for (String line :
        List.of(
            "gaussian identity log inverse",
            "binomial logit probit cloglog",
            "poisson log identity sqrt",
            "gamma inverse identity log")) {
      String[] names = line.split(" ");
      for (int at = 1; at < names.length; at++) {
        all.add(of(names[0], names[at]));
      }
    }
    all.addAll(List.of(tweedie(1.5, 0), tweedie(1.3, -0.3), tweedie(3, -2), tweedie(1, 0.7)));
    return all;
  }

  private double draw(Random random, double mean, int trials) {
    if (family.equals("binomial")) {
      return random.doubles(trials).filter(chance -> chance < mean).count() / (double) trials;
    } else if (variancePower >= 1 && variancePower < 2) {
      long count = random.doubles(100).filter(chance -> chance < mean / 100).count();
      return variancePower == 1 ? count : count * (0.5 + random.nextDouble());
    }
    return mean * (0.6 + 0.8 * random.nextDouble());
  }

  GlmTrainer trainer() {
    GlmTrainer trainer = new GlmTrainer().withFamily(family);
    return link == null
        ? trainer.withVariancePower(variancePower).withLinkPower(linkPower)
        : trainer.withLink(link);
  }

  /** Checks some rows with offsets as a set that is all dense, mixed, and all sparse. */
  static void forEachKind(
      ComputeContext context, Table table, double[] offsets, Consumer<TrainingSet> check) {
    int count = offsets.length;
    for (int cut : new int[] {count, count / 3, 0}) {
      Table dense = table.slice(0, cut);
      Table sparse = table.slice(cut, count);
      try (TrainingSet set =
          TrainingSet.builder(context, table.width())
              .add(dense.rowMajor(), dense.labels, dense.weights, Arrays.copyOf(offsets, cut))
              .addSparse(
                  sparse.pointers(),
                  sparse.columns(),
                  sparse.nonZeros(),
                  sparse.labels,
                  sparse.weights,
                  Arrays.copyOfRange(offsets, cut, count))
              .build()) {
        check.accept(set);
      }
    }
  }

  /** The deviance of a row of weight 1, with MLlib's floor of 0.1 under a Tweedie label. */
  double deviance(double label, double mean) {
    double own = label == 0 ? 0 : label * Math.log(label / mean);
    if (family.equals("binomial")) {
      return 2 * (own + (label == 1 ? 0 : (1 - label) * Math.log((1 - label) / (1 - mean))));
    } else if (variancePower == 1) {
      return 2 * (own - label + mean);
    } else if (variancePower == 2) {
      return 2 * (label / mean - 1 - Math.log(label / mean));
    }
    double low = 1 - variancePower;
    double floored = variancePower > 1 && variancePower < 2 ? Math.max(label, 0.1) : label;
    return 2 * label * (Math.pow(floored, low) - Math.pow(mean, low)) / low
        - 2 * (Math.pow(label, low + 1) - Math.pow(mean, low + 1)) / (low + 1);
  }

  /** The inverse of the link. */
  double mean(double predictor) {
    if (!Double.isNaN(linkPower)) {
      return linkPower == 0 ? Math.exp(predictor) : Math.pow(predictor, 1 / linkPower);
    } else if (link.equals("probit")) {
      double sum = 0;
      double term = predictor;
      for (int odd = 3; odd < 400; odd += 2) {
        sum += term;
        term *= predictor * predictor / odd;
      }
      return 0.5 + sum * meanSlope(predictor);
    }
    return link.equals("logit")
        ? 1 / (1 + Math.exp(-predictor))
        : 1 - Math.exp(-Math.exp(predictor));
  }

  /** The derivative of the mean in the linear predictor. */
  double meanSlope(double predictor) {
    if (!Double.isNaN(linkPower)) {
      return linkPower == 0 ? mean(predictor) : mean(predictor) / predictor / linkPower;
    } else if (link.equals("probit")) {
      return Math.exp(-predictor * predictor / 2) / Math.sqrt(2 * Math.PI);
    }
    return (link.equals("logit") ? mean(predictor) : Math.exp(predictor)) * (1 - mean(predictor));
  }

  double variance(double mean) {
    return family.equals("binomial") ? mean * (1 - mean) : Math.pow(mean, variancePower);
  }

  @Override
  public String toString() {
    return link == null ? "tweedie " + variancePower + " " + linkPower : family + " " + link;
  }
}
