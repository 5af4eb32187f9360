package dev.firesteel.tests;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.internal.spark.EstimatorTable;
import dev.firesteel.internal.spark.fits.SparkFit;
import dev.firesteel.spark.PCA;
import dev.firesteel.tests.support.Resources;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.ServiceLoader;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.apache.spark.ml.Estimator;
import org.apache.spark.sql.Dataset;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Every estimator in the jar has a row in the table, from which all the other ways in come. */
class EstimatorTableTest {
  /** Found without the table's help. */
  static List<Class<?>> estimatorsInTheJar() throws IOException, ClassNotFoundException {
    List<Class<?>> estimators = new ArrayList<>();
    try (ZipFile jar = new ZipFile(Resources.origin(PCA.class).toString())) {
      for (ZipEntry file : Collections.list(jar.entries())) {
        if (file.getName().matches("dev/firesteel/spark/(?!ConnectPlugin)\\w+\\.class")) {
          estimators.add(Class.forName(file.getName().replace(".class", "").replace('/', '.')));
        }
      }
    }
    return estimators;
  }

  @ParameterizedTest
  @MethodSource("estimatorsInTheJar")
  void itsRowNamesItsTrainingMethodAndItsFit(Class<?> ours) throws ReflectiveOperationException {
    Class<?> stock = ours.getSuperclass();
    EstimatorTable.Entry entry = EstimatorTable.forStockClass(stock.getName());
    assertNotNull(entry, "estimators.txt has no row for it");
    assertEquals(ours.getName(), entry.firesteelClass);
    for (Class<?> type : List.of(stock, ours)) {
      assertEquals(
          stock.getName() + "Model",
          type.getDeclaredMethod(entry.trainingMethod, Dataset.class).getReturnType().getName());
    }
    Class<?> fit = Class.forName(entry.fitClass);
    assertTrue(SparkFit.class.isAssignableFrom(fit));
    assertNotNull(fit.getConstructor(stock, Dataset.class));
  }

  @Test
  @SuppressWarnings("rawtypes")
  void theServicesAreTheEstimators() throws IOException, ClassNotFoundException {
    assertEquals(
        Set.copyOf(estimatorsInTheJar()),
        ServiceLoader.load(Estimator.class).stream()
            .map(ServiceLoader.Provider::type)
            .filter(type -> type.getName().startsWith("dev.firesteel."))
            .collect(Collectors.toSet()));
  }
}
