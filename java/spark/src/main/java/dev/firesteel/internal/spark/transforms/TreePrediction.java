package dev.firesteel.internal.spark.transforms;

import dev.firesteel.internal.ml.Voter;
import dev.firesteel.internal.ml.VotingTile;
import dev.firesteel.internal.spark.dataset.SparkVector;
import dev.firesteel.internal.spark.dataset.VectorWriter;
import java.util.Arrays;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.sql.catalyst.util.ArrayData;

/** The votes of a model's trees, and what its function makes of them. */
final class TreePrediction extends Transform {
  private static final long serialVersionUID = 1;

  private final TreeFunction function;

  TreePrediction(TreeFunction function) {
    this.function = function;
  }

  @Override
  Batch open() {
    Voter voter = function.voter;
    VotingTile tile = voter.tile(Long.MAX_VALUE);
    VectorWriter writer = new VectorWriter();
    return new Batch() {
      @Override
      public int capacity() {
        return tile.capacity();
      }

      @Override
      public boolean add(SparkVector features, double offset) {
        ArrayData values = features.values;
        if (features.size != voter.width) {
          return false;
        }
        return features.indices == null
            ? tile.add(values::getDouble)
            : tile.add(0, values.numElements(), features.indices::getInt, values::getDouble);
      }

      @Override
      public void compute() {
        tile.compute();
      }

      @Override
      public Object result(int place) {
        double[] votes =
            Arrays.copyOfRange(tile.sums, place * voter.outputs, (place + 1) * voter.outputs);
        // Stock refuses to make probabilities of no votes, and must do so only if the query wants
        // them.
        if (votes.length > 1 && votes[0] == 0 && Arrays.stream(votes).allMatch(vote -> vote == 0)) {
          return null;
        }
        Object result = function.ofVotes(votes);
        return result instanceof Vector
            ? writer.dense(((Vector) result).toArray(), 0, ((Vector) result).size())
            : result;
      }
    };
  }
}
