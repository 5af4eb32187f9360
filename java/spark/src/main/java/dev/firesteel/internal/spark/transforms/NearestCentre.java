package dev.firesteel.internal.spark.transforms;

import java.util.Arrays;
import java.util.stream.Stream;
import org.apache.spark.ml.clustering.KMeansModel;

/**
 * The number of each row's nearest centre. Products give the distances, and a row whose two nearest
 * are within rounding of each other is left to stock. So every row gets stock's number.
 */
final class NearestCentre extends Transform {
  private static final long serialVersionUID = 1;

  private final KMeansModel model;

  private NearestCentre(KMeansModel model) {
    this.model = model;
  }

  /** Returns null unless the model's size suits. */
  static NearestCentre of(KMeansModel model) {
    var centres = model.parentModel().clusterCenters();
    long terms = centres.length == 0 ? 0 : (long) centres.length * centres[0].size();
    return terms >= FEWEST_TERMS && terms <= MOST_TERMS ? new NearestCentre(model) : null;
  }

  @Override
  Batch open() {
    var parent = model.parentModel();
    double[][] centres =
        Stream.of(parent.clusterCenters()).map(it -> it.toArray()).toArray(double[][]::new);
    return parent.distanceMeasure().equals("cosine") ? byCosine(centres) : byDistance(centres);
  }

  /** A row's score for a centre is its squared distance, less that from the centres' mean. */
  private Batch byDistance(double[][] centres) {
    int count = centres.length;
    int width = centres[0].length;
    double[] matrix = new double[width * count];
    double[] constants = new double[count];
    double[] spreads = new double[count];
    double originSquares = 0;
    for (int feature = 0; feature < width; feature++) {
      double origin = 0;
      for (double[] centre : centres) {
        origin += centre[feature] / count;
      }
      originSquares += origin * origin;
      for (int at = 0; at < count; at++) {
        // Measuring from the mean keeps a large offset from costing digits.
        double distance = centres[at][feature] - origin;
        matrix[feature * count + at] = -2 * distance;
        constants[at] += distance * (distance + 2 * origin);
        spreads[at] += distance * distance;
      }
    }
    double radius = Math.sqrt(Arrays.stream(spreads).max().orElseThrow());
    double reach = Math.sqrt(originSquares) + radius;
    return new Search(matrix, constants) {
      @Override
      double doubt(double length, boolean isSparse) {
        double span = length + reach;
        // Stock sums a dense row's differences, but a sparse row's distance comes from its length.
        return 4 * rounding(width) * span * (isSparse ? span : radius);
      }
    };
  }

  private Batch byCosine(double[][] centres) {
    int count = centres.length;
    int width = centres[0].length;
    double[] matrix = new double[width * count];
    for (int at = 0; at < count; at++) {
      double length = Math.sqrt(Arrays.stream(centres[at]).map(it -> it * it).sum());
      for (int feature = 0; feature < width; feature++) {
        matrix[feature * count + at] = -centres[at][feature] / length;
      }
    }
    return new Search(matrix, new double[count]) {
      @Override
      double doubt(double length, boolean isSparse) {
        return length > 0 ? 4 * rounding(width) * length : Double.NaN;
      }
    };
  }

  private static double rounding(int terms) {
    return (terms + 4) * Math.ulp(1.0);
  }

  /** Finds the least of each row's scores, which are its products plus some constants. */
  private abstract class Search extends ProductBatch {
    Search(double[] matrix, double[] constants) {
      super(matrix, constants.length, constants, settings);
    }

    /** How far apart two scores of a row of this length must be, for their order to be sure. */
    abstract double doubt(double length, boolean isSparse);

    @Override
    public Object result(int place) {
      double doubt = doubt(Math.sqrt(rows.squares[place]), rows.isSparse[place]);
      return rows.second(place) - rows.least(place) > doubt ? rows.best(place) : null;
    }
  }
}
