import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.serialization.AbstractDeserializationSchema;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.KafkaSourceBuilder;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.types.RowKind;
import org.apache.iceberg.DistributionMode;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.flink.FlinkSchemaUtil;
import org.apache.iceberg.flink.TableLoader;
import org.apache.iceberg.flink.sink.FlinkSink;
import org.apache.iceberg.flink.sink.IcebergSink;
import org.apache.iceberg.hadoop.HadoopTables;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;

/**
 * Upserts a topic into an Iceberg table, and ends with the topic. It does not compact. Given the table's final
 * number of rows, it also turns its equality deletes into deletion vectors, and ends once those leave so many.
 */
public final class IcebergUpsertJob {
  static final Schema SCHEMA = new Schema(
      List.of(
          NestedField.optional(1, "id", Types.LongType.get()),
          NestedField.required(2, "user", Types.StringType.get()),
          NestedField.optional(3, "amount", Types.LongType.get()),
          NestedField.optional(4, "time", Types.LongType.get()),
          NestedField.optional(5, "country", Types.StringType.get()),
          NestedField.optional(6, "device", Types.StringType.get()),
          NestedField.optional(7, "page", Types.StringType.get()),
          NestedField.optional(8, "ok", Types.BooleanType.get())),
      Set.of(2));
  /** Converts after each commit, on all cores. */
  static final Map<String, String> MAINTENANCE = Map.of(
      "flink-maintenance.convert-equality-deletes.schedule.commit-count", "1",
      "flink-maintenance.rate-limit-seconds", "1",
      "flink-maintenance.lock-check-delay-seconds", "1",
      "flink-maintenance.parallelism", Integer.toString(Job.PARALLELISM));

  public static void main(String[] arguments) throws Exception {
    boolean converts = arguments.length > 0;
    String path = Job.WORK + "/table";
    Table table = new HadoopTables()
        .create(SCHEMA, PartitionSpec.unpartitioned(), Map.of("format-version", converts ? "3" : "2"), path);
    StreamExecutionEnvironment env = StreamExecutionEnvironment.createLocalEnvironment(Job.PARALLELISM, settings());
    KafkaSourceBuilder<RowData> topic = KafkaSource.<RowData>builder()
        .setBootstrapServers(Job.BROKERS)
        .setTopics(Job.SOURCE)
        .setProperty("enable.metrics.push", "false")
        .setProperty("max.poll.records", "5000")
        .setValueOnlyDeserializer(new JsonChange());
    if (!converts) topic.setBounded(OffsetsInitializer.latest());
    InternalTypeInfo<RowData> type = InternalTypeInfo.of(FlinkSchemaUtil.convert(SCHEMA));
    DataStream<RowData> rows = env.fromSource(topic.build(), WatermarkStrategy.noWatermarks(), "topic", type);
    Tally.keepPrinting();
    if (converts) {
      IcebergSink.forRowData(rows)
          .tableLoader(TableLoader.fromHadoopTable(path))
          .distributionMode(DistributionMode.HASH)
          .upsert(true)
          .equalityFieldColumns(List.of("user"))
          .setAll(MAINTENANCE)
          .convertEqualityDeletes()
          .append();
      awaitVectors(env.executeAsync(), table, Long.parseLong(arguments[0]));
    } else {
      FlinkSink.forRowData(rows)
          .tableLoader(TableLoader.fromHadoopTable(path))
          .distributionMode(DistributionMode.HASH)
          .upsert(true)
          .append();
      env.execute();
    }
    Tally.print();
    System.exit(0);
  }

  static void awaitVectors(JobClient job, Table table, long rows) throws Exception {
    while (!job.getJobStatus().get().isGloballyTerminalState()) {
      Thread.sleep(200);
      table.refresh();
      if (table.currentSnapshot() == null) continue;
      Map<String, String> totals = table.currentSnapshot().summary();
      long live = Long.parseLong(totals.get("total-records")) - Long.parseLong(totals.get("total-position-deletes"));
      if (live == rows && totals.get("total-equality-deletes").equals("0")) return;
    }
    job.getJobExecutionResult().get();
  }

  static Configuration settings() {
    Map<String, String> settings = new HashMap<>();
    settings.put("execution.checkpointing.interval", Job.INTERVAL_MS + "ms");
    settings.put("execution.checkpointing.dir", "file://" + Job.WORK + "/checkpoint");
    settings.put("pipeline.object-reuse", "true");
    settings.put("restart-strategy.type", "none");
    for (String key : List.of("rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host")) {
      settings.put(key, "127.0.0.1");
    }
    return Configuration.fromMap(settings);
  }

  static class JsonChange extends AbstractDeserializationSchema<RowData> {
    private transient Tally tally;
    private transient Map<String, Integer> positions;

    @Override
    public void open(InitializationContext context) {
      tally = new Tally();
      positions = new HashMap<>();
      SCHEMA.columns().forEach(column -> positions.put(column.name(), column.fieldId() - 1));
    }

    @Override
    public RowData deserialize(byte[] record) throws IOException {
      GenericRowData row = new GenericRowData(positions.size());
      try (JsonParser parser = Payment.JSON.createParser(record)) {
        parser.nextToken();
        for (String field; (field = parser.nextFieldName()) != null; ) {
          row.setField(positions.get(field), switch (parser.nextToken()) {
            case VALUE_STRING -> StringData.fromString(parser.getText());
            case VALUE_NUMBER_INT -> parser.getLongValue();
            default -> parser.getBooleanValue();
          });
        }
      }
      if (row.getLong(2) <= Job.LARGEST_DELETING_AMOUNT) row.setRowKind(RowKind.DELETE);
      ++tally.rowsIn;
      return row;
    }
  }
}
