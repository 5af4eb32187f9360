package dev.firesteel.bench;

import java.io.IOException;
import java.util.Locale;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.ToDoubleFunction;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** Times Firesteel's fits and stock's on one cached data set, and prints a row for each pair. */
final class SparkComparison {
  private static final int WARM_FITS = 5;

  private final String shape;
  private final Dataset<Row> rows;
  private final Dataset<Row> warmUpRows;

  /** Stock's code is compiled on the few {@code warmUpRows}, since it is too slow to repeat. */
  SparkComparison(String shape, Dataset<Row> rows, Dataset<Row> warmUpRows) {
    this.shape = shape;
    this.rows = rows;
    this.warmUpRows = warmUpRows;
  }

  /** Prints the table's header, and runs the comparisons in a local session. */
  static void run(int cores, Consumer<SparkSession> work) throws IOException {
    Timing.header("Fit", "Rows", "First", "Warm", "Stock", "Times as fast", "Result", "Stock's");
    BenchSession.run("local[" + cores + "]", cores, work);
  }

  /** {@code measure} is not timed, and gives a model's result, of which less is better. */
  <M> void compare(
      String name,
      double target,
      Function<Dataset<Row>, M> ours,
      Function<Dataset<Row>, M> stock,
      ToDoubleFunction<M> measure) {
    Fit first = new Fit(ours, measure);
    double warm = Timing.median(WARM_FITS, () -> ours.apply(rows));
    String[] peer = {"skipped", "", ""};
    if (!BenchSession.SKIPS_STOCK) {
      stock.apply(warmUpRows);
      Fit theirs = new Fit(stock, measure);
      boolean isAsGood = first.result <= theirs.result + 1e-11 * Math.abs(theirs.result);
      peer =
          new String[] {
            Timing.show(theirs.seconds),
            BenchSession.verdict(theirs.seconds / warm, target, isAsGood),
            theirs.toString()
          };
    }
    Timing.row(
        name + BenchSession.whereUnlessOnGpu(),
        shape,
        Timing.show(first.seconds),
        Timing.show(warm),
        peer[0],
        peer[1],
        first,
        peer[2]);
  }

  private final class Fit {
    private final double seconds;
    private final double result;

    <M> Fit(Function<Dataset<Row>, M> work, ToDoubleFunction<M> measure) {
      long start = System.nanoTime();
      M model = work.apply(rows);
      seconds = (System.nanoTime() - start) / 1e9;
      result = measure.applyAsDouble(model);
    }

    @Override
    public String toString() {
      return String.format(Locale.ROOT, "%.12g", result);
    }
  }
}
