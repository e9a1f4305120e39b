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

/**
 * Runs a query over the view `events`, and discards its output. The arguments are the backend and the
 * query, whose first three columns are added up as the count, the sum and the maximum.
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
    Schema schema = Schema.newBuilder()
        .columnByMetadata("rowtime", "TIMESTAMP_LTZ(3)")
        .columnByExpression("arrival", "PROCTIME()")
        .watermark("rowtime", "SOURCE_WATERMARK()")
        .build();
    tables.createTemporaryView("events", FlinkJob.sourceInEventTime(env), schema);

    Table results = tables.sqlQuery(arguments[1]);
    // In Flink's internal form, so that no row is converted only to be discarded.
    tables.<RowData>toDataStream(results, results.getResolvedSchema().toSinkRowDataType().toInternal())
        .map(new CountOutput())
        .sinkTo(new DiscardingSink<>());
    env.execute();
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
