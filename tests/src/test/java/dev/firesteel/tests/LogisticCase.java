package dev.firesteel.tests;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.util.Arrays;
import java.util.Properties;
import java.util.stream.Stream;

/** A problem on real rows, with its exact optimum. */
final class LogisticCase {
  static final double TOL = 1e-12;
  static final int MAX_ITER = 2000;

  final Table table;
  final boolean isSparse;
  final double regParam;
  final double elasticNetParam;
  final boolean fitIntercept;
  final boolean standardization;
  final String family;

  /** Empty if there are none. */
  final double[] lowerBounds;

  private final Properties all;
  private final String name;

  private LogisticCase(Properties all, String name) {
    this.all = all;
    this.name = name;
    table = Table.load(text("data", null), text("weightCol", null) != null);
    isSparse = text("data", null).endsWith(".libsvm");
    regParam = numbers("regParam")[0];
    elasticNetParam = Double.parseDouble(text("elasticNetParam", "0"));
    fitIntercept = Boolean.parseBoolean(text("fitIntercept", "true"));
    standardization = Boolean.parseBoolean(text("standardization", "true"));
    family = text("family", "auto");
    lowerBounds = numbers("lowerBoundsOnCoefficients");
  }

  static Stream<LogisticCase> all() throws IOException {
    Properties all = new Properties();
    all.load(new ByteArrayInputStream(Resources.bytes("data/logistic_cases.properties")));
    return Stream.of(all.getProperty("names").split(",")).map(name -> new LogisticCase(all, name));
  }

  static Stream<LogisticCase> unbounded() throws IOException {
    return all().filter(problem -> problem.lowerBounds.length == 0);
  }

  double objective() {
    return numbers("objective")[0];
  }

  void assertSolvedBy(double[] coefficients, double[] intercepts, double[] history) {
    assertEquals(numbers("initialObjective")[0], history[0], 1e-9, "the starting point");
    assertEquals(objective(), history[history.length - 1], 1e-9, "the reported objective");
    assertEquals(
        objective(),
        table.objective(coefficients, intercepts, regParam, elasticNetParam, standardization),
        1e-9);

    double[] exact = numbers("coefficients");
    double[] deviations = table.deviations();
    assertEquals(exact.length, coefficients.length);
    for (int at = 0; at < exact.length; at++) {
      double deviation = deviations[at % deviations.length];
      assertEquals(exact[at] * deviation, coefficients[at] * deviation, 1e-5, "coefficient " + at);
      assertEquals(exact[at] == 0, coefficients[at] == 0, "whether coefficient " + at + " is 0");
    }
    double[] exactIntercepts = numbers("intercepts");
    assertEquals(
        0,
        intercepts.length > 1 ? Arrays.stream(intercepts).sum() : 0,
        1e-9,
        "the intercepts' sum");
    for (double[] row : table.rows) {
      assertArrayEquals(
          Table.probabilities(row, exact, exactIntercepts),
          Table.probabilities(row, coefficients, intercepts),
          1e-5);
    }
  }

  private String text(String key, String otherwise) {
    return all.getProperty(name + "." + key, otherwise);
  }

  private double[] numbers(String key) {
    return Stream.of(text(key, "").split(","))
        .filter(part -> !part.isEmpty())
        .mapToDouble(Double::parseDouble)
        .toArray();
  }

  @Override
  public String toString() {
    return name;
  }
}
