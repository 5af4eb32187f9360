package dev.firesteel.tests.ml;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.util.Arrays;
import java.util.Properties;
import java.util.stream.Stream;

/** A logistic regression, with its exact optimum. */
public final class LogisticCase extends Case {
  public final String family = text("family", "auto");

  /** Empty if there are none. */
  public final double[] lowerBounds = numbers("lowerBoundsOnCoefficients");

  private LogisticCase(Properties all, String name) {
    super(all, name);
  }

  public static Stream<LogisticCase> all() throws IOException {
    return load("logistic", LogisticCase::new);
  }

  public static Stream<LogisticCase> unbounded() throws IOException {
    return all().filter(problem -> problem.lowerBounds.length == 0);
  }

  public double objective() {
    return numbers("objective")[0];
  }

  public void assertSolvedBy(double[] coefficients, double[] intercepts, double[] history) {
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
}
