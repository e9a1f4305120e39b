import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.io.UncheckedIOException;

/** An input row, read with Jackson's streaming parser, which builds no tree. */
public class Payment {
  static final JsonFactory JSON = new JsonFactory();

  public String user;
  public long amount;
  public long time;

  /** Null at the end of the input. */
  static Payment next(JsonParser parser) throws IOException {
    if (parser.nextToken() == null) return null;
    Payment payment = new Payment();
    for (String field; (field = parser.nextFieldName()) != null; ) {
      parser.nextToken();
      switch (field) {
        case "user" -> payment.user = parser.getText();
        case "amount" -> payment.amount = parser.getLongValue();
        case "time" -> payment.time = parser.getLongValue();
        default -> parser.skipChildren();
      }
    }
    return payment;
  }

  static Payment parse(byte[] record) {
    try (JsonParser parser = JSON.createParser(record)) {
      return next(parser);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }
}
