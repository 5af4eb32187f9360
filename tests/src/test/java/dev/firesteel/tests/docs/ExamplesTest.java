package dev.firesteel.tests.docs;

import static dev.firesteel.tests.support.Checks.assertContains;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.tests.support.ChildJvm;
import dev.firesteel.tests.support.NeedsGpu;
import dev.firesteel.tests.support.Resources;
import java.io.IOException;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ExamplesTest {
  @Test
  void theDemoMatchesSparkOnRealRows(@TempDir Path data)
      throws IOException, ClassNotFoundException {
    for (String file : new String[] {"breast_cancer.csv", "breast_cancer_model.properties"}) {
      Resources.copy("data/" + file, data.resolve(file));
    }
    String output = new ChildJvm().run(Class.forName("Demo"), data.toString(), "700");
    assertContains(
        output,
        "Scored 569 breast-cancer rows",
        "561 match",
        "Trained on them",
        "Checked the product");
  }

  @Test
  void conjugateGradientsAgreeWithADirectSolve() throws ClassNotFoundException {
    String output = new ChildJvm().run(Class.forName("RidgeRegression"), "5000", "40");
    assertContains(output, "Converged after", "agree with a direct solve");
  }

  @Test
  void theNetworkReadsHeldOutDigits(@TempDir Path data) throws IOException, ClassNotFoundException {
    Path digits = Resources.copy("data/digits.libsvm", data.resolve("digits.libsvm"));
    String output = new ChildJvm().run(Class.forName("DigitsMlp"), digits.toString());
    assertTrue(output.matches("(?s).*\\naccuracy 0\\.9[5-9]\\n"), output);
  }

  /** NumPy's exact decomposition keeps 73.8% of the variance, and finds 97% of the neighbours. */
  @Test
  void tenComponentsKeepTheDigitsApart(@TempDir Path data)
      throws IOException, ClassNotFoundException {
    Path digits = Resources.copy("data/digits.libsvm", data.resolve("digits.libsvm"));
    String output = new ChildJvm().run(Class.forName("DigitsSvd"), digits.toString());
    assertContains(
        output, "keep 74% of the variance", "1.000 times the least", "97% have a nearest");
  }

  @NeedsGpu
  void jacobiOnTwoStreamsAgreesWithJava() throws ClassNotFoundException {
    assertContains(new ChildJvm().run(Class.forName("Jacobi"), "301"), "residuals agree with Java");
  }

  @Test
  void theQuickStartPrintsWhatItSays() throws ClassNotFoundException {
    assertContains(
        new ChildJvm().run(Class.forName("QuickStart")), "[19.0, 22.0, 43.0, 50.0]\n0.5\n");
  }
}
