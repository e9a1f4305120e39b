import java.time.Duration;
import java.time.ZoneId;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.functions.ScalarFunction;

/**
 * Runs a query over the view `events`, and discards its output. The arguments are the backend, the
 * query, and `connector` or `jackson` for the source. The query's first three columns are added up as
 * the count, the sum and the maximum.
 */
public final class FlinkSqlJob {
  public static void main(String[] arguments) throws Exception {
    Tally.keepPrinting();
    StreamExecutionEnvironment env =
        StreamExecutionEnvironment.createLocalEnvironment(Job.PARALLELISM, FlinkJob.settings(arguments[0]));
    StreamTableEnvironment tables = StreamTableEnvironment.create(env);
    // In any other zone, Flink shifts the time of each row.
    tables.getConfig().setLocalTimeZone(ZoneId.of("UTC"));
    tables.getConfig().setIdleStateRetention(Duration.ofMillis(Job.DURATION_MS));
    if (arguments[2].equals("connector")) {
      readWithConnector(tables);
    } else {
      readWithJackson(env, tables);
    }

    Table results = tables.sqlQuery(arguments[1]);
    // In Flink's internal form, so that no row is converted only to be discarded.
    tables.<RowData>toDataStream(results, results.getResolvedSchema().toSinkRowDataType().toInternal())
        .map(new CountOutput())
        .sinkTo(new DiscardingSink<>());
    env.execute();
  }

  /** As a user of SQL reads files. */
  static void readWithConnector(StreamTableEnvironment tables) {
    tables.createTemporarySystemFunction("counted", Counted.class);
    tables.executeSql("""
        CREATE TEMPORARY TABLE files (
          `user` STRING, amount BIGINT, `time` BIGINT,
          rowtime AS TO_TIMESTAMP_LTZ(`time`, 3), arrival AS PROCTIME(),
          WATERMARK FOR rowtime AS rowtime - INTERVAL '1' SECOND)
        WITH ('connector' = 'filesystem', 'format' = 'json', 'path' = '%s')
        """.formatted(Job.SOURCE));
    tables.executeSql("CREATE TEMPORARY VIEW events AS SELECT * FROM files WHERE counted(amount)");
  }

  /** The quickest source that we know for Flink, written in Java for these rows. */
  static void readWithJackson(StreamExecutionEnvironment env, StreamTableEnvironment tables) {
    Schema schema = Schema.newBuilder()
        .columnByMetadata("rowtime", "TIMESTAMP_LTZ(3)")
        .columnByExpression("arrival", "PROCTIME()")
        .watermark("rowtime", "SOURCE_WATERMARK()")
        .build();
    tables.createTemporaryView("events", FlinkJob.sourceInEventTime(env), schema);
  }

  /** Passes every row. It takes a column, so that the planner cannot work it out beforehand. */
  public static class Counted extends ScalarFunction {
    private transient Tally tally;

    @Override
    public void open(FunctionContext context) {
      tally = new Tally();
    }

    public boolean eval(Long ignored) {
      ++tally.rowsIn;
      return true;
    }
  }

  static class CountOutput extends RichMapFunction<RowData, Boolean> {
    private transient Tally tally;

    @Override
    public void open(OpenContext context) {
      tally = new Tally();
    }

    @Override
    public Boolean map(RowData row) {
      tally.emitted(row.getLong(0), row.getLong(1), row.getLong(2));
      return true;
    }
  }
}
