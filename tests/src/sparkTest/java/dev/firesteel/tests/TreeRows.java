package dev.firesteel.tests;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.attribute.Attribute;
import org.apache.spark.ml.attribute.AttributeGroup;
import org.apache.spark.ml.attribute.NominalAttribute;
import org.apache.spark.ml.attribute.NumericAttribute;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.tree.DecisionTreeModel;
import org.apache.spark.ml.tree.InternalNode;
import org.apache.spark.ml.tree.LeafNode;
import org.apache.spark.ml.tree.Node;
import org.apache.spark.ml.tree.TreeEnsembleModel;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/**
 * Rows for trees. Features 0 to 2 have 3, 12 and 2 categories, feature 3 has few values, feature 4
 * is constant, and the later ones are continuous and often 0.
 */
final class TreeRows {
  private static final int[] ARITIES = {3, 12, 2};

  private TreeRows() {}

  /**
   * The column {@code label} has two classes, {@code many} four, {@code whole} whole numbers and
   * {@code real} any. The weights in {@code dyadic} have exact sums, and some are 0.
   */
  static Dataset<Row> of(SparkSession spark, int count, int width, int partitions) {
    Random random = new Random(count + width);
    List<Row> rows = new ArrayList<>();
    for (int row = 0; row < count; row++) {
      double[] x = new double[width];
      Arrays.setAll(
          x,
          at ->
              at < ARITIES.length
                  ? random.nextInt(ARITIES[at])
                  : at < 8 || random.nextInt(width) < 8 ? random.nextGaussian() : 0);
      x[3] = Math.rint(x[3]);
      x[4] = 7;
      double signal =
          x[0] % 2
              + x[1] % 3 / 2
              + x[2] * x[5]
              + x[3] / 2
              + x[6] * x[7]
              + x[width - 1]
              + random.nextGaussian() / 2;
      Vector features =
          row % 3 == 0 && width < 100 ? Vectors.dense(x) : Vectors.dense(x).toSparse();
      double many = Math.floorMod((int) Math.floor(signal), 4);
      rows.add(
          RowFactory.create(
              signal > 1 ? 1.0 : 0.0,
              many,
              Math.rint(3 * signal),
              100 + signal,
              random.nextInt(8) / 4.0,
              random.nextDouble(),
              row % 5 == 0,
              features));
    }
    Attribute[] attributes = new Attribute[width];
    Arrays.setAll(
        attributes,
        at ->
            at < ARITIES.length
                ? NominalAttribute.defaultAttr().withNumValues(ARITIES[at])
                : NumericAttribute.defaultAttr());
    StructType schema =
        StructType.fromDDL(
                "label double, many double, whole double, real double, dyadic double, weight"
                    + " double, held boolean")
            .add(new AttributeGroup("features", attributes).toStructField());
    return spark
        .createDataFrame(
            new JavaSparkContext(spark.sparkContext()).parallelize(rows, partitions), schema)
        .cache();
  }

  static DecisionTreeModel[] treesOf(Model<?> model) {
    return model instanceof TreeEnsembleModel
        ? ((TreeEnsembleModel<?>) model).trees()
        : new DecisionTreeModel[] {(DecisionTreeModel) model};
  }

  /**
   * Asserts that two models have the same splits, and every number within a tolerance. Returns the
   * nodes.
   */
  static int assertSameTrees(Model<?> expected, Model<?> actual, double tolerance) {
    assertSame(expected.getClass(), actual.getClass());
    DecisionTreeModel[] theirs = treesOf(expected);
    assertEquals(theirs.length, treesOf(actual).length);
    return IntStream.range(0, theirs.length)
        .map(
            tree ->
                compare(
                    theirs[tree].rootNode(),
                    treesOf(actual)[tree].rootNode(),
                    tolerance,
                    "tree " + tree + " "))
        .sum();
  }

  private static int compare(Node expected, Node actual, double tolerance, String path) {
    assertEquals(expected.impurityStats().rawCount(), actual.impurityStats().rawCount(), path);
    double[] statistics = expected.impurityStats().stats();
    assertArrayEquals(
        statistics,
        actual.impurityStats().stats(),
        tolerance * (1 + Arrays.stream(statistics).max().orElseThrow()),
        path);
    assertEquals(expected.prediction(), actual.prediction(), tolerance, path);
    assertEquals(expected.impurity(), actual.impurity(), tolerance, path);
    assertSame(expected.getClass(), actual.getClass(), path);
    if (expected instanceof LeafNode) {
      return 1;
    }
    InternalNode theirs = (InternalNode) expected;
    InternalNode ours = (InternalNode) actual;
    assertEquals(theirs.gain(), ours.gain(), Math.max(tolerance, 1e-15), path);
    assertEquals(theirs.split(), ours.split(), path);
    return 1
        + compare(theirs.leftChild(), ours.leftChild(), tolerance, path + "L")
        + compare(theirs.rightChild(), ours.rightChild(), tolerance, path + "R");
  }
}
