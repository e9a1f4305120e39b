import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.expr;

import java.util.ArrayList;
import java.util.List;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.streaming.DataStreamReader;
import org.apache.spark.sql.streaming.DataStreamWriter;
import org.apache.spark.sql.streaming.OutputMode;
import org.apache.spark.sql.streaming.StatefulProcessor;
import org.apache.spark.sql.streaming.StreamingQueryListener;
import org.apache.spark.sql.streaming.TTLConfig;
import org.apache.spark.sql.streaming.TimeMode;
import org.apache.spark.sql.streaming.TimerValues;
import org.apache.spark.sql.streaming.Trigger;
import org.apache.spark.sql.streaming.ValueState;
import scala.Tuple2;
import scala.Tuple3;
import scala.collection.Iterator;
import scala.jdk.javaapi.CollectionConverters;

/** `totals` with transformWithState: in Real-Time Mode to Kafka, and else in micro-batches. */
public final class SparkJob {
  static final boolean IS_REAL_TIME = !List.of("discard", "table").contains(Job.SINK);
  /** About what a checkpoint interval holds. */
  static final int BATCH_ROWS = 1_000_000;

  public static void main(String[] arguments) throws Exception {
    SparkSession spark = session();
    if (IS_REAL_TIME) {
      Tally.keepPrinting();
    } else {
      spark.streams().addListener(new PrintAfterBatch());
    }
    DataStreamReader topic = topicOf(spark);
    if (!IS_REAL_TIME) topic.option("maxOffsetsPerTrigger", BATCH_ROWS);
    Dataset<Row> totals = topic.load()
        .select(expr("from_json(cast(value as string), 'user string, amount long')").as("row"))
        .select("row.user", "row.amount")
        .groupBy(col("user"))
        .as(Encoders.STRING(), Encoders.tuple(Encoders.STRING(), Encoders.LONG()))
        .transformWithState(new Totals(), TimeMode.None(), mode(),
            Encoders.tuple(Encoders.STRING(), Encoders.LONG(), Encoders.LONG()))
        .toDF("user", "count", "sum");
    sink(totals).outputMode(mode()).option("checkpointLocation", Job.WORK + "/checkpoint")
        .start()
        .awaitTermination();
  }

  static DataStreamReader topicOf(SparkSession spark) {
    return spark.readStream()
        .format("kafka")
        .option("kafka.bootstrap.servers", Job.BROKERS)
        .option("kafka.enable.metrics.push", "false")
        .option("kafka.max.poll.records", "5000")
        .option("subscribe", Job.SOURCE)
        .option("startingOffsets", "earliest");
  }

  static OutputMode mode() {
    return IS_REAL_TIME ? OutputMode.Update() : OutputMode.Append();
  }

  static SparkSession session() {
    String rocksdb = "spark.sql.streaming.stateStore.rocksdb.";
    SparkSession.Builder builder = SparkSession.builder()
        // Real-Time Mode runs both stages at once, and needs a slot for each task.
        .master("local[" + Job.PARALLELISM * (IS_REAL_TIME ? 2 : 1) + "]")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.ui.enabled", false)
        .config("spark.log.level", "WARN")
        .config("spark.sql.shuffle.partitions", Job.PARALLELISM)
        .config("spark.sql.streaming.stateStore.providerClass",
            "org.apache.spark.sql.execution.streaming.state.RocksDBStateStoreProvider")
        .config(rocksdb + "changelogCheckpointing.enabled", true)
        // Its memory stays unbounded, as by default: Spark cannot split filters to fit a small cache.
        .config(rocksdb + "trackTotalNumberOfRows", false);
    if (Job.SINK.equals("table")) {
      builder.config("spark.sql.extensions", "io.delta.sql.DeltaSparkSessionExtension")
          .config("spark.sql.catalog.spark_catalog", "org.apache.spark.sql.delta.catalog.DeltaCatalog")
          .config("spark.databricks.delta.snapshotPartitions", Job.PARALLELISM);
    }
    return builder.getOrCreate();
  }

  static DataStreamWriter<Row> sink(Dataset<Row> totals) {
    if (Job.SINK.equals("discard")) return totals.writeStream().format("noop");
    if (!IS_REAL_TIME) return totals.writeStream().format("delta").option("path", Job.WORK + "/table");
    DataStreamWriter<Row> topic = totals.selectExpr("user as key", "to_json(struct(*)) as value")
        .writeStream()
        .format("kafka")
        .option("kafka.bootstrap.servers", Job.BROKERS)
        .option("kafka.enable.metrics.push", "false")
        .option("topic", Job.SINK)
        .trigger(Trigger.RealTime(Job.INTERVAL_MS));
    Job.PRODUCER.forEach((name, value) -> topic.option("kafka." + name, value));
    return topic;
  }

  static class Totals extends StatefulProcessor<String, Tuple2<String, Long>, Tuple3<String, Long, Long>> {
    private transient Tally tally;
    private transient ValueState<byte[]> state;

    @Override
    public void init(OutputMode output, TimeMode time) {
      tally = new Tally();
      state = getHandle().getValueState("total", Encoders.BINARY(), TTLConfig.NONE());
    }

    @Override
    public Iterator<Tuple3<String, Long, Long>> handleInputRows(
        String user, Iterator<Tuple2<String, Long>> rows, TimerValues timers) {
      List<Tuple3<String, Long, Long>> out = new ArrayList<>();
      Total total = Total.fromState(user, state.get());
      while (rows.hasNext()) {
        ++tally.rowsIn;
        total = tally.emitted(total.plus(rows.next()._2()));
        out.add(new Tuple3<>(user, total.count, total.sum));
      }
      state.update(total.toState());
      return CollectionConverters.asScala(out.iterator());
    }
  }

  /** A micro-batch's rows count once it has committed. */
  static class PrintAfterBatch extends StreamingQueryListener {
    @Override
    public void onQueryStarted(QueryStartedEvent event) {}

    @Override
    public void onQueryProgress(QueryProgressEvent event) {
      Tally.print();
    }

    @Override
    public void onQueryTerminated(QueryTerminatedEvent event) {}
  }
}
