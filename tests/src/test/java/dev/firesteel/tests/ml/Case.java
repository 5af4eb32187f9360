package dev.firesteel.tests.ml;

import static dev.firesteel.tests.support.Checks.assertClose;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.firesteel.tests.support.Resources;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.Properties;
import java.util.function.BiFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A problem on real rows, with its answer. */
public class Case {
  public static final double TOL = 1e-12;
  public static final int MAX_ITER = 2000;

  public final Table table;
  public final boolean isSparse;
  public final double regParam;
  public final double elasticNetParam;
  public final boolean fitIntercept;
  public final boolean standardization;

  private final Properties all;
  private final String name;

  public Case(Properties all, String name) {
    this.all = all;
    this.name = name;
    table = Table.load(text("data", null), text("weightCol", null) != null);
    isSparse = text("data", null).endsWith(".libsvm");
    regParam = Double.parseDouble(text("regParam", "0"));
    elasticNetParam = Double.parseDouble(text("elasticNetParam", "0"));
    fitIntercept = Boolean.parseBoolean(text("fitIntercept", "true"));
    standardization = Boolean.parseBoolean(text("standardization", "true"));
  }

  public static <C> Stream<C> load(String kind, BiFunction<Properties, String, C> make)
      throws IOException {
    Properties all = new Properties();
    all.load(new ByteArrayInputStream(Resources.bytes("data/" + kind + "_cases.properties")));
    return Stream.of(all.getProperty("names").split(",")).map(name -> make.apply(all, name));
  }

  public static List<Case> load(String kind) throws IOException {
    return load(kind, Case::new).collect(Collectors.toList());
  }

  public final String text(String key, String otherwise) {
    return all.getProperty(name + "." + key, otherwise);
  }

  public final double[] numbers(String key) {
    return Stream.of(text(key, "").split(","))
        .filter(part -> !part.isEmpty())
        .mapToDouble(Double::parseDouble)
        .toArray();
  }

  /** The coefficients of a linear case hold, with the same zeros. Any further ones are 0. */
  public final void assertRegression(double[] coefficients, double intercept, double[] history) {
    double[] exact = Arrays.copyOf(numbers("coefficients"), coefficients.length);
    assertArrayEquals(exact, coefficients, 1e-6, name);
    for (int at = 0; at < exact.length; at++) {
      assertEquals(exact[at] == 0, coefficients[at] == 0, name + ": whether " + at + " is 0");
    }
    assertEquals(numbers("intercept")[0], intercept, 1e-5, name);
    assertEquals(numbers("reportedObjective")[0], history[history.length - 1], 1e-9, name);
  }

  /** The components of a PCA case hold, each up to its sign. */
  public final void assertComponents(double[] components, double[] explainedVariance) {
    assertClose(numbers("explainedVariance"), explainedVariance, 1e-8, name);
    assertClose(
        numbers("components"),
        Naive.signedLike(numbers("components"), components, table.width()),
        1e-8,
        name);
  }

  @Override
  public String toString() {
    return name;
  }
}
