package dev.firesteel.tests.ml;

import static dev.firesteel.tests.ml.Precise.DIGITS;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.firesteel.ml.KMeansModel;
import dev.firesteel.ml.KMeansTrainer;
import dev.firesteel.ml.TrainingSet;
import java.math.BigDecimal;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** Each of Lloyd's steps is the exact one from the centres before it, and so is each prediction. */
final class HardClusters implements HardDataTest.Property {
  private static final int STEPS = 3;

  private final Table table;
  private final int width;
  private final boolean isCosine;
  private final double[] start;
  private final BigDecimal[] weights;

  /** Of length 1 for a cosine. */
  private final BigDecimal[][] rows;

  /** The forms of the rows mostly reach the same centres. */
  private final Map<String, Step> steps = new HashMap<>();

  HardClusters(HardData data) {
    table = new Table(data.rows, new double[data.rows.length], data.weights);
    width = data.width();
    weights = Precise.of(data.weights);
    isCosine = data.random.nextInt(4) == 0;
    rows = Arrays.stream(data.rows).map(this::point).toArray(BigDecimal[][]::new);
    double stretch = data.random.nextInt(4) == 0 ? data.power(0, 12) : 1;
    start =
        data.random
            .ints(0, rows.length)
            .distinct()
            .limit(2 + data.random.nextInt(7))
            .boxed()
            .flatMapToDouble(row -> Arrays.stream(data.rows[row]).map(value -> value * stretch))
            .toArray();
  }

  private BigDecimal[] point(double[] values) {
    return isCosine ? unit(Precise.of(values)) : Precise.of(values);
  }

  private BigDecimal[] unit(BigDecimal[] vector) {
    BigDecimal length = Precise.sum(width, at -> vector[at].pow(2, DIGITS)).sqrt(DIGITS);
    return Precise.each(width, at -> vector[at].divide(length, DIGITS));
  }

  private BigDecimal squaredDistance(BigDecimal[] first, BigDecimal[] second) {
    return Precise.sum(width, at -> first[at].subtract(second[at], DIGITS).pow(2, DIGITS));
  }

  @Override
  public Table table() {
    return table;
  }

  @Override
  public void accept(TrainingSet set) {
    String measure = isCosine ? "cosine" : "euclidean";
    KMeansTrainer trainer =
        new KMeansTrainer()
            .withK(start.length / width)
            .withInitialCenters(start)
            .withDistanceMeasure(measure)
            .withTol(0);
    double[] centres = start;
    for (int count = 1; count <= STEPS; count++) {
      KMeansModel model = trainer.withMaxIter(count).fit(set);
      double[] before = centres;
      Step step = steps.computeIfAbsent(Arrays.toString(before), key -> new Step(before));
      KMeansModel earlier = KMeansModel.of(before, width, measure);
      for (int[] predicted :
          List.of(
              earlier.predict(table.rowMajor()),
              earlier.predict(table.pointers(), table.columns(), table.nonZeros()))) {
        Arrays.setAll(predicted, row -> step.isTied[row] ? step.nearest[row] : predicted[row]);
        assertArrayEquals(step.nearest, predicted, measure + " before step " + count);
      }
      step.assertMade(model, measure + " step " + count);
      centres = model.clusterCenters();
    }
  }

  private final class Step {
    private final int[] nearest = new int[rows.length];

    /** Whether rounding may choose between two centres for a row. */
    private final boolean[] isTied = new boolean[rows.length];

    private final BigDecimal[] distances = new BigDecimal[rows.length];

    private final BigDecimal[][] centres;

    Step(double[] flat) {
      centres =
          Arrays.stream(Naive.split(flat, width)).map(it -> point(it)).toArray(BigDecimal[][]::new);
      for (int row = 0; row < rows.length; row++) {
        BigDecimal[] own = rows[row];
        BigDecimal[] all = Precise.each(centres.length, at -> squaredDistance(own, centres[at]));
        BigDecimal least = Arrays.stream(all).min(BigDecimal::compareTo).orElseThrow();
        int best =
            IntStream.range(0, all.length).filter(at -> all[at] == least).min().orElseThrow();
        // Scaling to length 1 rounds each part, whatever the distance.
        double blur = isCosine ? 1e-14 * Math.sqrt(least.doubleValue()) + 1e-29 : 1e-300;
        BigDecimal close = least.multiply(Precise.of(1 + 1e-10)).add(Precise.of(blur), DIGITS);
        for (int at = 0; at < all.length; at++) {
          boolean isSame = !isCosine && Arrays.equals(centres[at], centres[best]);
          isTied[row] |= at != best && !isSame && all[at].compareTo(close) <= 0;
        }
        nearest[row] = best;
        distances[row] = least;
      }
    }

    void assertMade(KMeansModel model, String what) {
      double cost =
          Precise.sum(rows.length, row -> weights[row].multiply(distances[row])).doubleValue();
      double weight = Arrays.stream(table.weights).sum();
      double blur = isCosine ? 1e-14 * Math.sqrt(cost * weight) + 1e-29 * weight : 0;
      assertEquals(
          isCosine ? cost / 2 : cost,
          model.trainingCost(),
          1e-10 * cost + blur,
          what + ", the cost");
      if (IntStream.range(0, rows.length).anyMatch(row -> isTied[row])) {
        return;
      }
      Cluster[] clusters = new Cluster[centres.length];
      Arrays.setAll(
          clusters,
          own ->
              new Cluster(
                  IntStream.range(0, rows.length).filter(row -> nearest[row] == own).toArray()));
      // A lone row needs no more precision than the other clusters do.
      double least =
          Arrays.stream(clusters)
              .filter(it -> it.members.length > 1)
              .mapToDouble(it -> it.radius)
              .filter(it -> it > 0)
              .min()
              .orElse(0);
      double[][] found = Naive.split(model.clusterCenters(), width);
      for (int own = 0; own < found.length; own++) {
        Cluster cluster = clusters[own];
        for (int at = 0; at < width && cluster.members.length > 0; at++) {
          double part = cluster.mean[at].doubleValue();
          double radius = cluster.members.length > 1 ? cluster.radius : least;
          double allowed = 1e-9 * radius + (isCosine ? 1e-9 : 2 * Math.ulp(part));
          assertEquals(part, found[own][at], allowed, what + ", centre " + own + ", feature " + at);
        }
      }
    }
  }

  private final class Cluster {
    final int[] members;
    final BigDecimal[] mean;
    final double radius;

    Cluster(int[] members) {
      this.members = members;
      BigDecimal[] sums = Precise.each(width, at -> average(row -> rows[row][at]));
      mean = isCosine && members.length > 0 ? unit(sums) : sums;
      radius = average(row -> squaredDistance(rows[row], mean)).sqrt(DIGITS).doubleValue();
    }

    private BigDecimal average(IntFunction<BigDecimal> ofRow) {
      BigDecimal weight = Precise.sum(members.length, at -> weights[members[at]]);
      return Precise.sum(
          members.length,
          at -> weights[members[at]].multiply(ofRow.apply(members[at])).divide(weight, DIGITS));
    }
  }
}
