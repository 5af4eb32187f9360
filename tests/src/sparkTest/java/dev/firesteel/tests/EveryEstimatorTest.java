package dev.firesteel.tests;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.spark.GeneralizedLinearRegression;
import dev.firesteel.spark.KMeans;
import dev.firesteel.spark.LinearRegression;
import dev.firesteel.spark.LinearSVC;
import dev.firesteel.spark.LogisticRegression;
import dev.firesteel.tests.ml.Table;
import dev.firesteel.tests.support.Checks;
import java.lang.reflect.Method;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.param.Params;
import org.apache.spark.ml.util.MLWritable;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What the other estimators promise as logistic regression does. */
class EveryEstimatorTest extends LocalSession {
  @ParameterizedTest
  @MethodSource("dev.firesteel.tests.ClassTableTest#classesInTheJar")
  void everySetterOfThisSparkReturnsOurClass(Class<?> ours) throws NoSuchMethodException {
    int setters = 0;
    for (Method method : ClassTableTest.stockFor(ours).getMethods()) {
      // The trees' setter of leafCol is final, and in Java returns no estimator even in stock.
      if (method.getName().matches("set[A-Z]\\w*")
          && !method.getName().matches("setDefault|setLeafCol")) {
        assertSame(
            ours,
            ours.getMethod(method.getName(), method.getParameterTypes()).getReturnType(),
            method.toString());
        setters++;
      }
    }
    assertTrue(setters > 0);
  }

  @ParameterizedTest
  @MethodSource("dev.firesteel.tests.ClassTableTest#classesInTheJar")
  void theDefaultsAreStocks(Class<?> ours) throws ReflectiveOperationException {
    assertEquals(
        ((Params) ClassTableTest.stockFor(ours).getConstructor(String.class).newInstance("same"))
            .explainParams(),
        ((Params) ours.getConstructor(String.class).newInstance("same")).explainParams());
  }

  @ParameterizedTest
  @EnumSource(Sample.class)
  void itIsSavedAsStocksAndOpensAsOurs(Sample sample, @TempDir Path folder) throws Exception {
    Estimator<?> estimator = sample.estimator();
    String path = folder.resolve("saved").toString();
    ((MLWritable) estimator).save(path);
    for (Class<?> type : List.of(estimator.getClass(), estimator.getClass().getSuperclass())) {
      Estimator<?> opened = (Estimator<?>) type.getMethod("load", String.class).invoke(null, path);
      assertSame(type, opened.getClass());
      assertEquals(estimator.uid(), opened.uid());
      assertEquals(estimator.explainParams(), opened.explainParams());
    }
    assertSame(estimator.getClass(), estimator.copy(ParamMap.empty()).getClass());
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 500})
  void theLogSaysWhetherAFitConverged(int maxIter) {
    Dataset<Row> rows = Sparks.frame(spark, Table.random(1, 300, 5, 2, 1), 2, row -> false);
    for (Estimator<?> estimator :
        List.of(
            new LogisticRegression().setRegParam(0.01).setMaxIter(maxIter),
            new LinearRegression().setSolver("l-bfgs").setMaxIter(maxIter),
            new LinearRegression().setLoss("huber").setMaxIter(maxIter),
            new LinearSVC().setRegParam(0.01).setMaxIter(maxIter),
            new GeneralizedLinearRegression().setFamily("poisson").setMaxIter(maxIter),
            new KMeans().setK(6).setMaxIter(maxIter))) {
      String log = Sparks.logOf(() -> estimator.fit(rows));
      Checks.assertContains(log, maxIter == 1 ? ", not converged)" : ", converged)");
      assertEquals(maxIter == 1, log.contains("did not converge: it stopped at maxIter"), log);
    }
  }

  @ParameterizedTest
  @EnumSource(Sample.class)
  @OnOneSpark
  void emptyPartitionsChangeNothing(Sample sample) {
    Table few = Table.random(1, 5, 2, 2, 1).unweighted();
    assertArrayEquals(
        Arrays.stream(sample.fit(Sparks.frame(spark, few, 1, row -> false))).sorted().toArray(),
        Arrays.stream(sample.fit(Sparks.frame(spark, few, 12, row -> false))).sorted().toArray(),
        1e-12);
  }
}
