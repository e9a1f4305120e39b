import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.serialization.AbstractDeserializationSchema;
import org.apache.flink.api.common.state.StateTtlConfig;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.connector.file.src.reader.SimpleStreamFormat;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.KafkaSourceBuilder;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.core.fs.FSDataInputStream;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.KeyedStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.streaming.api.functions.windowing.ProcessWindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.EventTimeSessionWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.producer.ProducerRecord;

/** The workloads on Flink, with job and task manager in one JVM. The argument is the backend. */
public final class FlinkJob {
  public static void main(String[] arguments) throws Exception {
    Tally.keepPrinting();
    StreamExecutionEnvironment env =
        StreamExecutionEnvironment.createLocalEnvironment(Job.PARALLELISM, settings(arguments[0]));
    KeyedStream<Payment, String> keyed = source(env).keyBy(payment -> payment.user, Types.STRING);
    DataStream<Total> results = switch (Job.HANDLER) {
      case "dedupe" -> keyed.process(new Dedupe());
      // Flink joins rows that are exactly a gap apart, and `sessions` parts them.
      case "sessions" -> keyed
          .window(EventTimeSessionWindows.withGap(Duration.ofMillis(Job.DURATION_MS - 1)))
          .aggregate(new Count(), new Session());
      default -> keyed.process(new Totals());
    };
    if (Job.SINK.equals("discard")) {
      results.sinkTo(new DiscardingSink<>());
    } else {
      results.sinkTo(kafkaSink());
    }
    env.execute();
  }

  static Configuration settings(String backend) {
    Map<String, String> settings = new HashMap<>();
    settings.put("state.backend.type", backend);
    settings.put("state.backend.rocksdb.use-bloom-filter", "true");
    // Without these two, filters and indexes do not stay in a small cache, and reads crawl.
    settings.put("state.backend.rocksdb.memory.partitioned-index-filters", "true");
    settings.put("state.backend.rocksdb.memory.high-prio-pool-ratio", "0.4");
    settings.put("execution.checkpointing.interval", Job.INTERVAL_MS + "ms");
    settings.put("execution.checkpointing.incremental", "true");
    settings.put("execution.checkpointing.dir", "file://" + Job.WORK + "/checkpoint");
    settings.put("taskmanager.memory.managed.size", Job.STATE_MIB + "m");
    settings.put("pipeline.object-reuse", "true");
    settings.put("pipeline.generic-types", "false");
    settings.put("restart-strategy.type", "none");
    for (String key : new String[] {"rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host"}) {
      settings.put(key, "127.0.0.1");
    }
    if (Job.FOR_LATENCY) settings.put("execution.buffer-timeout.interval", "0ms");
    return Configuration.fromMap(settings);
  }

  static DataStream<Payment> source(StreamExecutionEnvironment env) {
    if (Job.HANDLER.equals("sessions")) return sourceInEventTime(env);
    if (Job.BROKERS.isEmpty()) return env.fromSource(files(), WatermarkStrategy.noWatermarks(), "files");
    return env.fromSource(topic().build(), WatermarkStrategy.noWatermarks(), "topic");
  }

  /** Ends with its input, which closes the last windows. */
  static DataStream<Payment> sourceInEventTime(StreamExecutionEnvironment env) {
    WatermarkStrategy<Payment> watermarks = WatermarkStrategy
        .<Payment>forBoundedOutOfOrderness(Duration.ofSeconds(1))
        .withTimestampAssigner((payment, ignored) -> payment.time);
    DataStream<Payment> rows = Job.BROKERS.isEmpty()
        ? env.fromSource(files(), watermarks, "files")
        : env.fromSource(topic().setBounded(OffsetsInitializer.latest()).build(), watermarks, "topic");
    return rows.map(new CountInput());
  }

  static FileSource<Payment> files() {
    return FileSource.forRecordStreamFormat(new JsonLines(), new Path(Job.SOURCE)).build();
  }

  static KafkaSourceBuilder<Payment> topic() {
    return KafkaSource.<Payment>builder()
        .setBootstrapServers(Job.BROKERS)
        .setTopics(Job.SOURCE)
        .setProperty("enable.metrics.push", "false")
        .setProperty("max.poll.records", "5000")
        .setValueOnlyDeserializer(new JsonRecord());
  }

  static KafkaSink<Total> kafkaSink() {
    Properties producer = new Properties();
    producer.putAll(Job.PRODUCER);
    producer.put("enable.metrics.push", "false");
    return KafkaSink.<Total>builder()
        .setBootstrapServers(Job.BROKERS)
        .setKafkaProducerConfig(producer)
        .setDeliveryGuarantee(DeliveryGuarantee.AT_LEAST_ONCE)
        .setRecordSerializer((total, context, time) -> new ProducerRecord<>(
            Job.SINK, total.user.getBytes(StandardCharsets.UTF_8), total.toJson()))
        .build();
  }

  static class JsonRecord extends AbstractDeserializationSchema<Payment> {
    @Override
    public Payment deserialize(byte[] record) {
      return Payment.parse(record);
    }
  }

  /** One parser for a whole file, which is faster than making a string of each line. */
  static class JsonLines extends SimpleStreamFormat<Payment> {
    @Override
    public Reader<Payment> createReader(Configuration config, FSDataInputStream file) throws IOException {
      JsonParser parser = Payment.JSON.createParser(file);
      return new Reader<>() {
        @Override
        public Payment read() throws IOException {
          return Payment.next(parser);
        }

        @Override
        public void close() throws IOException {
          parser.close();
        }
      };
    }

    @Override
    public TypeInformation<Payment> getProducedType() {
      return Types.POJO(Payment.class);
    }
  }

  static class Totals extends KeyedProcessFunction<String, Payment, Total> {
    private transient Tally tally;
    private transient ValueState<byte[]> state;
    private transient ValueState<Long> timer;

    @Override
    public void open(OpenContext context) {
      tally = new Tally();
      state = getRuntimeContext().getState(new ValueStateDescriptor<>("total", byte[].class));
      if (Job.HANDLER.equals("timer")) {
        timer = getRuntimeContext().getState(new ValueStateDescriptor<>("timer", Types.LONG));
      }
    }

    @Override
    public void processElement(Payment payment, Context context, Collector<Total> out) throws IOException {
      ++tally.rowsIn;
      Total total = Total.fromState(payment.user, state.value()).plus(payment.amount);
      state.update(total.toState());
      if (timer != null) {
        Long before = timer.value();
        if (before != null) context.timerService().deleteProcessingTimeTimer(before);
        long time = context.timerService().currentProcessingTime() + Job.DURATION_MS;
        context.timerService().registerProcessingTimeTimer(time);
        timer.update(time);
      }
      out.collect(tally.emitted(total));
    }

    @Override
    public void onTimer(long time, OnTimerContext context, Collector<Total> out) {
      state.clear();
      timer.clear();
    }
  }

  static class Dedupe extends KeyedProcessFunction<String, Payment, Total> {
    private transient Tally tally;
    private transient ValueState<Boolean> seen;

    @Override
    public void open(OpenContext context) {
      tally = new Tally();
      ValueStateDescriptor<Boolean> descriptor = new ValueStateDescriptor<>("seen", Types.BOOLEAN);
      descriptor.enableTimeToLive(StateTtlConfig.newBuilder(Duration.ofMillis(Job.DURATION_MS)).build());
      seen = getRuntimeContext().getState(descriptor);
    }

    @Override
    public void processElement(Payment payment, Context context, Collector<Total> out) throws IOException {
      ++tally.rowsIn;
      if (seen.value() != null) return;
      seen.update(true);
      out.collect(tally.emitted(Total.of(payment.user, 1, payment.amount)));
    }
  }

  static class CountInput extends RichMapFunction<Payment, Payment> {
    private transient Tally tally;

    @Override
    public void open(OpenContext context) {
      tally = new Tally();
    }

    @Override
    public Payment map(Payment payment) {
      ++tally.rowsIn;
      return payment;
    }
  }

  static class Count implements AggregateFunction<Payment, Long, Long> {
    @Override
    public Long createAccumulator() {
      return 0L;
    }

    @Override
    public Long add(Payment payment, Long count) {
      return count + 1;
    }

    @Override
    public Long getResult(Long count) {
      return count;
    }

    @Override
    public Long merge(Long one, Long other) {
      return one + other;
    }
  }

  /** Emits a session's rows as the count, and its length as the sum. */
  static class Session extends ProcessWindowFunction<Long, Total, String, TimeWindow> {
    private transient Tally tally;

    @Override
    public void open(OpenContext context) {
      tally = new Tally();
    }

    @Override
    public void process(String user, Context context, Iterable<Long> count, Collector<Total> out) {
      long length = context.window().getEnd() - context.window().getStart() - (Job.DURATION_MS - 1);
      out.collect(tally.emitted(Total.of(user, count.iterator().next(), length)));
    }
  }
}
