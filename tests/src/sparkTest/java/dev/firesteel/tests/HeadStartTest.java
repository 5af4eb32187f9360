package dev.firesteel.tests;

import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.firesteel.spark.LogisticRegression;
import dev.firesteel.tests.ml.Table;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SQLContext;
import org.apache.spark.sql.sources.BaseRelation;
import org.apache.spark.sql.sources.TableScan;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.Test;

/** What a first fit starts early must not reach into the user's program. */
class HeadStartTest extends LocalSession {
  private static final class Unmeasurable extends BaseRelation implements TableScan {
    private final Dataset<Row> rows;

    Unmeasurable(Dataset<Row> rows) {
      this.rows = rows;
    }

    @Override
    public SQLContext sqlContext() {
      return rows.sqlContext();
    }

    @Override
    public StructType schema() {
      return rows.schema();
    }

    @Override
    public long sizeInBytes() {
      throw new AssertionError("the source was asked for its size");
    }

    @Override
    public RDD<Row> buildScan() {
      return rows.rdd();
    }
  }

  @Test
  void aSourceIsNotAskedForItsSize() {
    Dataset<Row> rows = Sparks.frame(spark, Table.random(1, 20, 2, 2, 1), 2, row -> false);
    Dataset<Row> source = spark.baseRelationToDataFrame(new Unmeasurable(rows));
    LogisticRegression logistic = new LogisticRegression().setMaxIter(1);
    assertEquals(logistic.fit(source).coefficients(), logistic.fit(rows).coefficients());
  }
}
