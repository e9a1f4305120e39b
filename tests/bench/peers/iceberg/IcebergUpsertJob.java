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
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.types.RowKind;
import org.apache.iceberg.DistributionMode;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.flink.FlinkSchemaUtil;
import org.apache.iceberg.flink.TableLoader;
import org.apache.iceberg.flink.sink.FlinkSink;
import org.apache.iceberg.hadoop.HadoopTables;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;

/** Upserts a topic into an Iceberg table, and ends with the topic. It does not compact. */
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

  public static void main(String[] arguments) throws Exception {
    String path = Job.WORK + "/table";
    new HadoopTables().create(SCHEMA, PartitionSpec.unpartitioned(), Map.of("format-version", "2"), path);
    StreamExecutionEnvironment env = StreamExecutionEnvironment.createLocalEnvironment(Job.PARALLELISM, settings());
    KafkaSource<RowData> topic = KafkaSource.<RowData>builder()
        .setBootstrapServers(Job.BROKERS)
        .setTopics(Job.SOURCE)
        .setBounded(OffsetsInitializer.latest())
        .setProperty("enable.metrics.push", "false")
        .setProperty("max.poll.records", "5000")
        .setValueOnlyDeserializer(new JsonChange())
        .build();
    InternalTypeInfo<RowData> type = InternalTypeInfo.of(FlinkSchemaUtil.convert(SCHEMA));
    FlinkSink.forRowData(env.fromSource(topic, WatermarkStrategy.noWatermarks(), "topic", type))
        .tableLoader(TableLoader.fromHadoopTable(path))
        .distributionMode(DistributionMode.HASH)
        .upsert(true)
        .append();
    Tally.keepPrinting();
    env.execute();
    Tally.print();
    System.exit(0);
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
