import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.expr;

import io.delta.tables.DeltaTable;
import org.apache.spark.api.java.function.VoidFunction2;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.streaming.StreamingQueryListener;
import org.apache.spark.sql.streaming.Trigger;

/** Merges a topic into a Delta table with deletion vectors, and ends with the topic. */
public final class DeltaMergeJob {
  static final String COLUMNS =
      "id long, user string, amount long, time long, country string, device string, page string, ok boolean";
  /** Each merge scans the whole table, so large batches are its best case. */
  static final int BATCH_ROWS = 2_000_000;
  /** These are not timed, and need no merge. */
  static final int BATCHES_OF_NEW_KEYS = 4;

  public static void main(String[] arguments) throws Exception {
    SparkSession spark = SparkJob.session();
    String path = Job.WORK + "/table";
    spark.sql("create table delta.`%s` (%s) using delta tblproperties (delta.enableDeletionVectors = true)"
        .formatted(path, COLUMNS));
    spark.streams().addListener(new CountBatch());
    SparkJob.topicOf(spark)
        .option("maxOffsetsPerTrigger", BATCH_ROWS)
        .load()
        .select(expr("from_json(cast(value as string), '%s')".formatted(COLUMNS)).as("row"))
        .writeStream()
        .foreachBatch((VoidFunction2<Dataset<Row>, Long>) (batch, number) -> write(batch, number, path))
        .option("checkpointLocation", Job.WORK + "/checkpoint")
        .trigger(Trigger.AvailableNow())
        .start()
        .awaitTermination();
    spark.stop();
  }

  static void write(Dataset<Row> batch, long number, String path) {
    if (number >= BATCHES_OF_NEW_KEYS) {
      merge(batch, path);
      return;
    }
    batch.select("row.*").where("amount > " + Job.LARGEST_DELETING_AMOUNT)
        .write().format("delta").mode("append").save(path);
  }

  /** MERGE takes one change for each key. The rows start with `id`, so the greatest is the last. */
  static void merge(Dataset<Row> batch, String path) {
    Dataset<Row> last = batch.groupBy(col("row.user")).agg(expr("max(row)").as("row")).select("row.*");
    String deletes = "change.amount <= " + Job.LARGEST_DELETING_AMOUNT;
    DeltaTable.forPath(batch.sparkSession(), path).as("stored")
        .merge(last.as("change"), "stored.user = change.user")
        .whenMatched(deletes).delete()
        .whenMatched().updateAll()
        .whenNotMatched("not " + deletes).insertAll()
        .execute();
  }

  static class CountBatch extends SparkJob.PrintAfterBatch {
    private final Tally tally = new Tally();

    @Override
    public void onQueryProgress(StreamingQueryListener.QueryProgressEvent event) {
      tally.rowsIn += event.progress().numInputRows();
      super.onQueryProgress(event);
    }
  }
}
