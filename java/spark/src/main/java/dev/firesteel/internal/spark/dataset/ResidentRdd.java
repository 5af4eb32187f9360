package dev.firesteel.internal.spark.dataset;

import dev.firesteel.internal.spark.Internals;
import dev.firesteel.internal.spark.Iterators;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.InterruptibleIterator;
import org.apache.spark.Partition;
import org.apache.spark.TaskContext;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.types.DataTypes;
import scala.collection.JavaConverters;
import scala.collection.immutable.Seq;
import scala.reflect.ClassTag$;

/**
 * The features and the carried columns of resident rows. A task that does not find its partition
 * beside it reads the source, as one of a cached RDD does.
 */
final class ResidentRdd extends RDD<InternalRow> {
  private static final long serialVersionUID = 1;

  private final Layout layout;
  private final int width;
  private final String leaseName;
  private final transient String[] locations;

  ResidentRdd(
      RDD<InternalRow> source, Layout layout, int width, String leaseName, String[] locations) {
    super(source, ClassTag$.MODULE$.apply(InternalRow.class));
    this.layout = layout;
    this.width = width;
    this.leaseName = leaseName;
    this.locations = locations;
  }

  private RDD<InternalRow> source() {
    return firstParent(elementClassTag());
  }

  @Override
  public Partition[] getPartitions() {
    return source().partitions();
  }

  @Override
  public Seq<String> getPreferredLocations(Partition partition) {
    String location = locations[partition.index()];
    return Internals.seq(location == null ? List.of() : List.of(location));
  }

  @Override
  public scala.collection.Iterator<InternalRow> compute(Partition partition, TaskContext task) {
    Piece piece = PartitionCache.find(leaseName, partition.index());
    Iterator<InternalRow> rows =
        piece == null
            ? narrowed(source().iterator(partition, task))
            : new ResidentRows(piece, width, layout.carried);
    return new InterruptibleIterator<>(task, JavaConverters.asScalaIterator(rows));
  }

  private Iterator<InternalRow> narrowed(scala.collection.Iterator<InternalRow> whole) {
    GenericInternalRow narrow = new GenericInternalRow(1 + layout.carried);
    return Iterators.map(
        JavaConverters.asJavaIterator(whole),
        row -> {
          narrow.update(0, row.get(0, SQLDataTypes.VectorType()));
          for (int at = 0; at < layout.carried; at++) {
            narrow.update(1 + at, row.get(layout.fields + at, DataTypes.DoubleType));
          }
          return narrow;
        });
  }
}
