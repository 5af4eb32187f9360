package dev.firesteel.tests.ml;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firesteel.ComputeContext;
import dev.firesteel.ml.TrainingSet;
import dev.firesteel.tests.support.Resources;
import java.util.Arrays;
import java.util.Random;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/** Labelled, weighted rows, and the objective of logistic regression on them by a naive loop. */
public final class Table {
  public final double[][] rows;
  public final double[] labels;
  public final double[] weights;

  public Table(double[][] rows, double[] labels, double[] weights) {
    this.rows = rows;
    this.labels = labels;
    this.weights = weights;
  }

  public static Table load(String file, boolean isWeighted) {
    boolean isCsv = file.endsWith(".csv");
    String[][] lines =
        new String(Resources.bytes("data/" + file), UTF_8)
            .lines()
            .skip(isCsv ? 1 : 0)
            .map(line -> line.split("[, :]"))
            .toArray(String[][]::new);
    Table table =
        new Table(new double[lines.length][], new double[lines.length], new double[lines.length]);
    for (int row = 0; row < lines.length; row++) {
      double[] numbers = Arrays.stream(lines[row]).mapToDouble(Double::parseDouble).toArray();
      table.labels[row] = numbers[0];
      table.weights[row] = isWeighted ? numbers[1] : 1;
      // The only file in LIBSVM's format is of 8 x 8 images.
      table.rows[row] = isCsv ? Arrays.copyOfRange(numbers, 2, numbers.length) : new double[64];
      for (int at = 1; !isCsv && at < numbers.length; at += 2) {
        table.rows[row][(int) numbers[at] - 1] = numbers[at + 1];
      }
    }
    return table;
  }

  /**
   * Features of unlike scales and means, noisy labels that cover every class, and some weights of
   * 0.
   */
  public static Table random(long seed, int count, int width, int classes, double density) {
    Random random = new Random(seed);
    double[] scales = random.doubles(width, -1, 1).map(power -> Math.pow(10, power)).toArray();
    double[] truth = random.doubles(classes * width, -2, 2).toArray();
    Table table = new Table(new double[count][width], new double[count], new double[count]);
    for (int row = 0; row < count; row++) {
      double[] scores = random.doubles(classes, 0, 1.5 * Math.sqrt(width * density) + 1).toArray();
      for (int column = 0; column < width; column++) {
        double value = random.nextDouble() < density ? random.nextDouble() * 2 - 0.8 : 0;
        table.rows[row][column] = value * scales[column];
        for (int label = 0; label < classes && value != 0; label++) {
          scores[label] += value * truth[label * width + column];
        }
      }
      int best =
          IntStream.range(0, classes).reduce((a, b) -> scores[b] > scores[a] ? b : a).orElseThrow();
      table.labels[row] = row % 7 == 0 ? row / 7 % classes : best;
      table.weights[row] = row % 7 == 0 ? 1 : random.nextInt(8) / 2.0;
    }
    return table;
  }

  public int width() {
    return rows[0].length;
  }

  public Table unweighted() {
    return new Table(rows, labels, Arrays.stream(weights).map(weight -> 1).toArray());
  }

  public Table slice(int from, int to) {
    return new Table(
        Arrays.copyOfRange(rows, from, to),
        Arrays.copyOfRange(labels, from, to),
        Arrays.copyOfRange(weights, from, to));
  }

  public double[] rowMajor() {
    return Arrays.stream(rows).flatMapToDouble(Arrays::stream).toArray();
  }

  public int[] pointers() {
    int[] pointers = new int[rows.length + 1];
    for (int row = 0; row < rows.length; row++) {
      pointers[row + 1] =
          pointers[row] + (int) Arrays.stream(rows[row]).filter(x -> x != 0).count();
    }
    return pointers;
  }

  public int[] columns() {
    return Arrays.stream(rows)
        .flatMapToInt(row -> IntStream.range(0, row.length).filter(at -> row[at] != 0))
        .toArray();
  }

  public double[] nonZeros() {
    return Arrays.stream(rowMajor()).filter(value -> value != 0).toArray();
  }

  public TrainingSet.Builder addTo(TrainingSet.Builder builder, boolean isSparse) {
    return isSparse
        ? builder.addSparse(pointers(), columns(), nonZeros(), labels, weights)
        : builder.add(rowMajor(), labels, weights);
  }

  public TrainingSet toSet(ComputeContext context, boolean isSparse) {
    return addTo(TrainingSet.builder(context, width()), isSparse).build();
  }

  /** The first rows are dense, and the others sparse. */
  public TrainingSet toSet(TrainingSet.Builder builder, int denseRows) {
    slice(0, denseRows).addTo(builder, false);
    return slice(denseRows, rows.length).addTo(builder, true).build();
  }

  /** Checks the rows as a set that is all dense, as a mixed one, and as one that is all sparse. */
  public void forEachKind(ComputeContext context, Consumer<TrainingSet> check) {
    for (int denseRows : new int[] {rows.length, rows.length / 3, 0}) {
      try (TrainingSet set = toSet(TrainingSet.builder(context, width()), denseRows)) {
        check.accept(set);
      }
    }
  }

  /** A copy with other rows. */
  public Table map(UnaryOperator<double[]> change) {
    return new Table(
        Arrays.stream(rows).map(double[]::clone).map(change).toArray(double[][]::new),
        labels,
        weights);
  }

  /** A copy whose features are floats. */
  public Table rounded() {
    return map(row -> Arrays.stream(row).map(value -> (float) value).toArray());
  }

  /** A copy with a number added to one feature. */
  public Table offset(int column, double offset) {
    return map(
        row -> {
          row[column] += offset;
          return row;
        });
  }

  /** A copy whose labels are a linear function of the features, plus noise. */
  public Table forRegression() {
    Random random = new Random(rows.length);
    double[] truth = random.doubles(width(), -1, 1).toArray();
    return new Table(
        rows,
        Arrays.stream(rows)
            .mapToDouble(row -> 3 + Naive.dot(row, truth) + random.nextGaussian())
            .toArray(),
        weights);
  }

  /** The weighted, unbiased standard deviations. */
  public double[] deviations() {
    double total = Arrays.stream(weights).sum();
    double divisor = total - Arrays.stream(weights).map(weight -> weight * weight).sum() / total;
    double[] deviations = new double[width()];
    for (int column = 0; column < width(); column++) {
      double mean = 0;
      for (int row = 0; row < rows.length; row++) {
        mean += weights[row] * (rows[row][column] - rows[0][column]) / total;
      }
      for (int row = 0; row < rows.length; row++) {
        deviations[column] +=
            weights[row] * Math.pow(rows[row][column] - rows[0][column] - mean, 2);
      }
      deviations[column] = Math.sqrt(deviations[column] / divisor);
    }
    return deviations;
  }

  /** One for each class. A single intercept is a binomial model's. */
  public static double[] probabilities(double[] row, double[] coefficients, double[] intercepts) {
    int first = intercepts.length == 1 ? 1 : 0;
    double[] margins = new double[first + intercepts.length];
    for (int set = 0; set < intercepts.length; set++) {
      margins[first + set] = intercepts[set];
      for (int column = 0; column < row.length; column++) {
        margins[first + set] += row[column] * coefficients[set * row.length + column];
      }
    }
    double largest = Arrays.stream(margins).max().orElseThrow();
    double total = Arrays.stream(margins).map(margin -> Math.exp(margin - largest)).sum();
    return Arrays.stream(margins).map(margin -> Math.exp(margin - largest) / total).toArray();
  }

  public double objective(
      double[] coefficients,
      double[] intercepts,
      double regParam,
      double l1Share,
      boolean isStandardized) {
    double loss = 0;
    for (int row = 0; row < rows.length; row++) {
      if (weights[row] > 0) {
        loss -=
            weights[row]
                * Math.log(probabilities(rows[row], coefficients, intercepts)[(int) labels[row]]);
      }
    }
    double[] deviations = deviations();
    double penalty = 0;
    for (int at = 0; at < coefficients.length; at++) {
      double size = Math.abs(coefficients[at]) * (isStandardized ? deviations[at % width()] : 1);
      penalty += l1Share * size + (1 - l1Share) / 2 * size * size;
    }
    return loss / Arrays.stream(weights).sum() + regParam * penalty;
  }
}
