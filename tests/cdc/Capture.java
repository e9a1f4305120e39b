import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.io.FileReader;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Runs a Debezium connector, and sends its events to Kafka. Arguments: BROKERS PROPERTIES. */
public class Capture {
  public static void main(String[] arguments) throws Exception {
    var settings = new Properties();
    settings.load(new FileReader(arguments[1]));
    Map<String, Object> kafka = Map.of("bootstrap.servers", arguments[0], "enable.metrics.push", false);
    try (var producer = new KafkaProducer<>(kafka, new StringSerializer(), new StringSerializer())) {
      DebeziumEngine.create(Json.class)
          .using(settings)
          .notifying(event -> producer.send(new ProducerRecord<>(event.destination(), event.key(), event.value())))
          .build()
          .run();
    }
  }
}
