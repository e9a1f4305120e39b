import java.util.Map;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.RocksDBConfigSetter;
import org.apache.kafka.streams.state.Stores;
import org.rocksdb.BlockBasedTableConfig;
import org.rocksdb.Cache;
import org.rocksdb.LRUCache;
import org.rocksdb.Options;
import org.rocksdb.WriteBufferManager;

/** `totals` on Kafka Streams. The input is partitioned by its key, so nothing is shuffled. */
public final class StreamsJob {
  public static void main(String[] arguments) {
    Tally.keepPrinting();
    Topology topology = new Topology()
        .addSource("in", Job.SOURCE)
        .addProcessor("totals", Totals::new, "in")
        .addStateStore(
            Stores.keyValueStoreBuilder(
                    Stores.persistentKeyValueStore("total"), Serdes.String(), Serdes.ByteArray())
                .withCachingEnabled(),
            "totals");
    if (!Job.SINK.equals("discard")) topology.addSink("out", Job.SINK, "totals");
    new KafkaStreams(topology, settings()).start();
  }

  static Properties settings() {
    Properties settings = new Properties();
    settings.putAll(Job.PRODUCER);
    settings.put("application.id", "bench-" + ProcessHandle.current().pid());
    settings.put("bootstrap.servers", Job.BROKERS);
    settings.put("state.dir", Job.WORK + "/state");
    settings.put("num.stream.threads", Job.PARALLELISM);
    settings.put("commit.interval.ms", Job.INTERVAL_MS);
    settings.put("statestore.cache.max.bytes", Math.min(Job.STATE_MIB / 2, 128) << 20);
    settings.put("rocksdb.config.setter", BoundedMemory.class);
    settings.put("default.key.serde", Serdes.StringSerde.class);
    settings.put("default.value.serde", Serdes.ByteArraySerde.class);
    settings.put("enable.metrics.push", false);
    return settings;
  }

  static class Totals extends ContextualProcessor<String, byte[], String, byte[]> {
    private final Tally tally = new Tally();
    private final boolean discards = Job.SINK.equals("discard");
    private KeyValueStore<String, byte[]> store;

    @Override
    public void init(ProcessorContext<String, byte[]> context) {
      super.init(context);
      store = context.getStateStore("total");
    }

    @Override
    public void process(Record<String, byte[]> record) {
      ++tally.rowsIn;
      Payment payment = Payment.parse(record.value());
      Total total = tally.emitted(Total.fromState(payment.user, store.get(payment.user)).plus(payment.amount));
      store.put(payment.user, total.toState());
      if (!discards) context().forward(record.withValue(total.toJson()));
    }
  }

  /** All stores share one cache, which the write buffers count against. */
  public static class BoundedMemory implements RocksDBConfigSetter {
    private static final long BYTES = Job.STATE_MIB << 20;
    private static final Cache CACHE = new LRUCache(BYTES, -1, false, 0.4);
    private static final WriteBufferManager BUFFERS = new WriteBufferManager(BYTES / 2, CACHE);

    @Override
    public void setConfig(String store, Options options, Map<String, Object> settings) {
      BlockBasedTableConfig table = (BlockBasedTableConfig) options.tableFormatConfig();
      table.setBlockCache(CACHE);
      table.setCacheIndexAndFilterBlocks(true);
      table.setCacheIndexAndFilterBlocksWithHighPriority(true);
      table.setPinTopLevelIndexAndFilter(true);
      table.setPartitionFilters(true);
      table.setIndexType(org.rocksdb.IndexType.kTwoLevelIndexSearch);
      options.setTableFormatConfig(table);
      options.setWriteBufferManager(BUFFERS);
    }

    @Override
    public void close(String store, Options options) {}
  }
}
