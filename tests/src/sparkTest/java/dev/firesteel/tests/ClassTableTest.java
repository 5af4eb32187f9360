package dev.firesteel.tests;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.internal.spark.ClassTable;
import dev.firesteel.internal.spark.Replacement;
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
import org.apache.spark.ml.evaluation.Evaluator;
import org.apache.spark.ml.param.Params;
import org.apache.spark.sql.Dataset;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Every class of MLlib's in the jar has a row in the table, from which all the other ways in come.
 */
class ClassTableTest {
  /** Those that have the name of one of stock's. They are found without the table's help. */
  static List<Class<?>> classesInTheJar() throws IOException, ClassNotFoundException {
    List<Class<?>> classes = new ArrayList<>();
    try (ZipFile jar = new ZipFile(Resources.origin(PCA.class).toString())) {
      for (ZipEntry file : Collections.list(jar.entries())) {
        if (file.getName().matches("dev/firesteel/spark/\\w+\\.class")
            && !file.getName().endsWith("ConnectPlugin.class")) {
          classes.add(Class.forName(file.getName().replace(".class", "").replace('/', '.')));
        }
      }
    }
    classes.removeIf(type -> !Params.class.isAssignableFrom(type));
    return classes;
  }

  static List<Class<?>> estimatorsInTheJar() throws IOException, ClassNotFoundException {
    List<Class<?>> estimators = classesInTheJar();
    estimators.removeIf(
        type ->
            !Estimator.class.isAssignableFrom(type)
                || type.getSuperclass().getName().matches(".*(\\.tuning\\..*|\\.Pipeline)"));
    return estimators;
  }

  static Class<?> stockFor(Class<?> ours) {
    return ours.getSuperclass() == Evaluator.class
        ? org.apache.spark.ml.evaluation.RegressionEvaluator.class
        : ours.getSuperclass();
  }

  @ParameterizedTest
  @MethodSource("classesInTheJar")
  void itsRowNamesItsMethodAndItsReplacement(Class<?> ours) throws ReflectiveOperationException {
    Class<?> stock = stockFor(ours);
    ClassTable.Entry entry = ClassTable.forStockClass(stock.getName());
    assertNotNull(entry, "classes.txt has no row for it");
    assertEquals(ours.getName(), entry.firesteelClass);
    for (Class<?> type : List.of(stock, ours)) {
      assertEquals(
          Evaluator.class.isAssignableFrom(stock)
              ? "double"
              : stock
                      .getName()
                      .replace("Classifier", "Classification")
                      .replace("Regressor", "Regression")
                  + "Model",
          type.getDeclaredMethod(entry.method, Dataset.class).getReturnType().getName());
    }
    Class<?> replacement = Class.forName(entry.replacementClass);
    assertTrue(Replacement.class.isAssignableFrom(replacement));
    Class<?>[] parameters = replacement.getConstructors()[0].getParameterTypes();
    assertTrue(parameters[0].isAssignableFrom(stock));
    assertEquals(List.of(parameters[0], Dataset.class), List.of(parameters));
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
