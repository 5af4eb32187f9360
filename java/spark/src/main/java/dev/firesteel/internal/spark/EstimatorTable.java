package dev.firesteel.internal.spark;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.stream.Collectors;

/** The rows of {@code estimators.txt}. They hold only names, so reading them loads no Spark. */
public final class EstimatorTable {
  public static final List<Entry> ENTRIES = read();

  private EstimatorTable() {}

  /** Returns null if Firesteel does not replace the class of this name. */
  public static Entry forStockClass(String name) {
    for (Entry entry : ENTRIES) {
      if (entry.stockClass.equals(name)) {
        return entry;
      }
    }
    return null;
  }

  /** Returns the entry of an instance of stock's class, or of any subclass. */
  public static Entry forEstimator(Object estimator) {
    for (Class<?> type = estimator.getClass(); type != null; type = type.getSuperclass()) {
      Entry entry = forStockClass(type.getName());
      if (entry != null) {
        return entry;
      }
    }
    throw new IllegalStateException("estimators.txt has no row for " + estimator.getClass());
  }

  private static List<Entry> read() {
    try (InputStream table = EstimatorTable.class.getResourceAsStream("estimators.txt")) {
      return new String(table.readAllBytes(), StandardCharsets.UTF_8)
          .lines()
          .filter(line -> !line.isBlank() && !line.startsWith("#"))
          .map(line -> new Entry(line.split(" +")))
          .collect(Collectors.toUnmodifiableList());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** The full names of one estimator's classes. */
  public static final class Entry {
    public final String stockClass;
    public final String firesteelClass;

    /** The fit's public constructor takes stock's class and a data set. */
    public final String fitClass;

    /** The method of stock's class that the agent patches. */
    public final String trainingMethod;

    private Entry(String[] cells) {
      stockClass = "org.apache.spark.ml." + cells[0];
      firesteelClass = "dev.firesteel.spark" + cells[0].substring(cells[0].lastIndexOf('.'));
      trainingMethod = cells[1];
      fitClass = EstimatorTable.class.getPackageName() + ".fits." + cells[2];
    }
  }
}
