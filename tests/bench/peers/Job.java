import java.util.Map;

/** What to run, from the system properties that engines.py sets. */
final class Job {
  static final String HANDLER = System.getProperty("job.handler");
  static final String WORK = System.getProperty("job.work");
  static final String BROKERS = System.getProperty("job.brokers");
  /** A topic if there are brokers, and else a folder. */
  static final String SOURCE = System.getProperty("job.source");
  /** "discard", "table", or a topic. */
  static final String SINK = System.getProperty("job.sink");

  static final long INTERVAL_MS = Long.getLong("job.interval_ms");
  static final long STATE_MIB = Long.getLong("job.state_mib");
  static final int BALLAST = Integer.getInteger("job.ballast");
  static final long DURATION_MS = Long.getLong("job.duration_ms");
  static final boolean FOR_LATENCY = Boolean.getBoolean("job.for_latency");
  static final int PARALLELISM = 2;
  /** In a keyed table, a change with this amount or less deletes its key. */
  static final long LARGEST_DELETING_AMOUNT = Long.getLong("job.largest_deleting_amount");

  /** Every replica acknowledges, and the producer is idempotent: both are Kafka's defaults. */
  static final Map<String, String> PRODUCER =
      FOR_LATENCY ? Map.of("linger.ms", "1") : Map.of("linger.ms", "20", "batch.size", "524288");

  private Job() {}
}
