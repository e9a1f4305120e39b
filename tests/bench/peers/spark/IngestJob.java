import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.expr;
import static org.apache.spark.sql.protobuf.functions.from_protobuf;

import java.util.Map;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.streaming.Trigger;

/** Appends a topic to a Delta table, and ends with the topic. It takes the format and the schema. */
public final class IngestJob {
  /** At least what a checkpoint interval holds. */
  static final int BATCH_ROWS = 500_000;

  public static void main(String[] arguments) throws Exception {
    SparkSession spark = SparkJob.session();
    spark.streams().addListener(new DeltaMergeJob.CountBatch());
    Column row = arguments[0].equals("json")
        ? expr("from_json(cast(value as string), '%s')".formatted(arguments[1]))
        : from_protobuf(col("value"), "Event", arguments[1], Map.of("emit.default.values", "true"));
    SparkJob.topicOf(spark)
        .option("maxOffsetsPerTrigger", BATCH_ROWS)
        .load()
        .select(row.as("row"))
        .select("row.*")
        .writeStream()
        .format("delta")
        .option("path", Job.WORK + "/table")
        .option("checkpointLocation", Job.WORK + "/checkpoint")
        .trigger(Trigger.AvailableNow())
        .start()
        .awaitTermination();
    spark.stop();
  }
}
