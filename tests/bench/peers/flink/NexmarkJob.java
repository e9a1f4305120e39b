import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.ZoneId;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.DoubleAdder;
import java.util.concurrent.atomic.LongAdder;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.functions.ScalarFunction;
import org.apache.flink.types.RowKind;

/**
 * Runs one of Nexmark's queries several times in one JVM. The arguments are the query, the number of the
 * column to add up, and three folders of events: a few to check the answer and warm up with, next to
 * none, and those to time. It prints "answer ROWS TOTAL", and then "seconds BACKEND SECONDS" for each
 * timed run. A run is stopped once it has taken longer than the best.
 */
public final class NexmarkJob {
  private static final int PATIENCE_SECONDS = 1800;
  private static final LongAdder ROWS = new LongAdder();
  private static final DoubleAdder TOTAL = new DoubleAdder();
  private static final Map<String, String> COLUMNS = Map.of(
      "person", "id BIGINT, name STRING, email STRING, card STRING, city STRING, state STRING",
      "auction", """
          id BIGINT, item STRING, description STRING, first_bid BIGINT, reserve BIGINT, expires BIGINT,
          seller BIGINT, category BIGINT""",
      "bid", "auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING");

  private final StreamExecutionEnvironment env;
  private final StreamTableEnvironment tables;

  public static void main(String[] arguments) throws Exception {
    String query = arguments[0];
    new NexmarkJob("hashmap", arguments[2]).addUp(query, Integer.parseInt(arguments[1]));
    System.out.println("answer " + ROWS.sum() + " " + TOTAL.sum());
    double best = PATIENCE_SECONDS;
    // The JVM may still be compiling during the first of these.
    for (String backend : new String[] {"hashmap", "rocksdb", "hashmap"}) {
      double idle = new NexmarkJob(backend, arguments[3]).time(query, PATIENCE_SECONDS);
      double seconds = new NexmarkJob(backend, arguments[4]).time(query, best + idle) - idle;
      System.out.println("seconds " + backend + " " + seconds);
      best = Math.min(best, seconds);
    }
    System.exit(0);
  }

  private NexmarkJob(String backend, String events) {
    Configuration settings = FlinkJob.settings(backend);
    settings.addAll(Configuration.fromMap(Map.of(
        "table.exec.mini-batch.enabled", "true",
        "table.exec.mini-batch.allow-latency", "2s",
        "table.exec.mini-batch.size", "50000",
        "table.optimizer.distinct-agg.split.enabled", "true",
        "execution.checkpointing.checkpoints-after-tasks-finish", "false",
        "taskmanager.memory.network.min", "256m",
        "taskmanager.memory.network.max", "256m")));
    env = StreamExecutionEnvironment.createLocalEnvironment(Job.PARALLELISM, settings);
    tables = StreamTableEnvironment.create(env);
    // In any other zone, Flink shifts the time of each row.
    tables.getConfig().setLocalTimeZone(ZoneId.of("UTC"));
    tables.createTemporarySystemFunction("side_value", new SideValue(events + "/side"));
    tables.createTemporarySystemFunction("count_of_c", CountOfC.class);
    // A query that needs no watermarks does not pay for them.
    COLUMNS.forEach((kind, columns) -> Map.of("", "", "timed_", ", WATERMARK FOR ts AS ts - INTERVAL '4' SECOND")
        .forEach((prefix, watermark) -> tables.executeSql("""
            CREATE TEMPORARY TABLE %s (%s, extra STRING, `time` BIGINT, ts AS TO_TIMESTAMP_LTZ(`time`, 3) %s)
            WITH ('connector' = 'filesystem', 'format' = 'json', 'path' = '%s/%s')
            """.formatted(prefix + kind, columns, watermark, events, kind))));
  }

  /** Over the rows that are left when all changes have been applied. */
  private void addUp(String query, int column) throws Exception {
    tables.toChangelogStream(tables.sqlQuery(query))
        .map(row -> {
          int sign = row.getKind() == RowKind.INSERT || row.getKind() == RowKind.UPDATE_AFTER ? 1 : -1;
          ROWS.add(sign);
          TOTAL.add(sign * ((Number) row.getField(column)).doubleValue());
          return true;
        })
        .sinkTo(new DiscardingSink<>());
    env.execute();
  }

  /** From when the job was planned and submitted. Infinite if it does not end within the limit. */
  private double time(String query, double limitSeconds) throws Exception {
    System.gc();
    JobClient job = tables.sqlQuery(query).executeInsert(sink()).getJobClient().orElseThrow();
    long started = System.nanoTime();
    try {
      job.getJobExecutionResult().get((long) (limitSeconds * 1000), TimeUnit.MILLISECONDS);
    } catch (TimeoutException slower) {
      job.cancel();
      job.getJobExecutionResult().exceptionally(cancelled -> null).get();
      return Double.POSITIVE_INFINITY;
    }
    return (System.nanoTime() - started) / 1e9;
  }

  private static TableDescriptor sink() {
    if (Job.SINK.equals("discard")) return TableDescriptor.forConnector("blackhole").build();
    return TableDescriptor.forConnector("filesystem")
        .format("csv")
        .option("path", Job.WORK + "/output/" + System.nanoTime())
        .partitionedBy("dt", "hm")
        .build();
  }

  /** Flink's files cannot be a lookup table. This does what one with a full cache would. */
  public static class SideValue extends ScalarFunction {
    private final String folder;
    private transient Map<Long, String> values;

    SideValue(String folder) {
      this.folder = folder;
    }

    @Override
    public void open(FunctionContext context) throws IOException {
      values = new HashMap<>();
      ObjectMapper json = new ObjectMapper();
      try (var files = Files.list(Path.of(folder))) {
        for (Path file : files.toList()) {
          for (String line : Files.readAllLines(file)) {
            JsonNode row = json.readTree(line);
            values.put(row.get("key").asLong(), row.get("value").asText());
          }
        }
      }
    }

    public String eval(Long key) {
      return values.get(key);
    }
  }

  public static class CountOfC extends ScalarFunction {
    public long eval(String text) {
      long count = 0;
      for (int i = 0; i < text.length(); ++i) count += text.charAt(i) == 'c' ? 1 : 0;
      return count;
    }
  }
}
