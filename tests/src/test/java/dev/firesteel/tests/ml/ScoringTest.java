package dev.firesteel.tests.ml;

import static dev.firesteel.tests.support.Checks.assertContains;
import static dev.firesteel.tests.support.Checks.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import dev.firesteel.tests.support.ChildJvm;
import dev.firesteel.tests.support.Resources;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Random;
import org.apache.spark.mllib.classification.LogisticRegressionNative;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

public class ScoringTest {
  private final LogisticRegressionNative scorer = new LogisticRegressionNative();

  @ParameterizedTest
  @CsvSource({
    "0, 0.5",
    "1000, 1",
    "-1000, 0",
    "Infinity, 1",
    "-Infinity, 0",
    "NaN, NaN",
    "-40, 4.248354255291589e-18",
    "-700, 9.85967654375977e-305",
    "2, 0.8807970779778823"
  })
  void theSigmoidIsRightAtTheExtremes(double margin, double expected) {
    double delta = expected > 0 && expected < 1 ? 4 * Math.ulp(expected) : 0;
    double[] one = {1};
    assertEquals(expected, scorer.predictPoint(new double[] {margin}, one, 0), delta);
    assertEquals(expected, scorer.predictPoint(new double[0], new double[0], margin), delta);
    for (int rows : new int[] {3, 100_000}) {
      double[] margins = new double[rows];
      Arrays.fill(margins, margin);
      assertEquals(expected, scorer.predictPoints(margins, one, 0)[rows - 1], delta);
    }
  }

  @ParameterizedTest
  @CsvSource({
    "0, 3",
    "1, 1",
    "5, 15",
    "7, 17",
    "60, 256",
    "9, 1025",
    "3000, 33",
    "700001, 4",
    "9000, 300",
    "3, 1200001"
  })
  void bothMethodsEqualALoop(int rows, int features) {
    Random random = new Random(rows);
    double scale = 3 / Math.sqrt(features);
    double[] weights = random.doubles(features, -scale, scale).toArray();
    double[] data = random.doubles(rows * features, -1, 1).toArray();
    double[] expected = new double[rows];
    for (int row = 0; row < rows; row++) {
      double margin = 0.25;
      for (int i = 0; i < features; i++) {
        margin += data[row * features + i] * weights[i];
      }
      expected[row] = 1 / (1 + Math.exp(-margin));
      if (row < 10) {
        double[] point = Arrays.copyOfRange(data, row * features, (row + 1) * features);
        assertEquals(expected[row], scorer.predictPoint(point, weights, 0.25), 1e-13);
      }
    }
    assertArrayEquals(expected, scorer.predictPoints(data, weights, 0.25), 1e-13);
  }

  @Test
  void badInputIsRefusedAndTheNextCallWorks() {
    double[] two = {1, -1};
    assertRefused("data is null", () -> scorer.predictPoint(null, two, 0));
    assertRefused("weights is null", () -> scorer.predictPoint(two, null, 0));
    assertRefused(
        "data has length 3, but weights has length 2",
        () -> scorer.predictPoint(new double[3], two, 0));
    assertRefused("rowMajorRows is null", () -> scorer.predictPoints(null, two, 0));
    assertRefused("weights is null", () -> scorer.predictPoints(two, null, 0));
    assertRefused("rowMajorRows has length 5", () -> scorer.predictPoints(new double[5], two, 0));
    assertRefused("weights has length 0", () -> scorer.predictPoints(two, new double[0], 0));
    assertEquals(0.5, scorer.predictPoint(two, two, -2));
  }

  @Test
  void theLibraryAloneServesAProgramsOwnClass(@TempDir Path folder) throws IOException {
    String output = runOwnClass(new ChildJvm().options("-Xcheck:jni"), folder);
    assertContains(
        output,
        "java.lang.NullPointerException: data is null\n",
        "java.lang.IllegalArgumentException: data has length 1, but weights has length 2\n",
        "\n0.5\n");
    assertFalse(output.contains("JNI") || output.contains("native method"), output);
  }

  public static String runOwnClass(ChildJvm jvm, Path folder) throws IOException {
    Resources.copy(Resources.LIBRARY, folder.resolve("libLogisticRegressionNative.so"));
    Path jar = Resources.copy("own-class.jar", folder.resolve("own-class.jar"));
    return jvm.options(
            "-Djava.library.path=" + folder,
            "-cp",
            jar.toString(),
            LogisticRegressionNative.class.getName())
        .run();
  }
}
