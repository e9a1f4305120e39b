import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.ThreadLocalRandom;

/** An output row. */
public class Total {
  public String user;
  public long count;
  public long sum;

  static Total of(String user, long count, long sum) {
    Total total = new Total();
    total.user = user;
    total.count = count;
    total.sum = sum;
    return total;
  }

  /** `state` is null, or what {@link #toState} gave. */
  static Total fromState(String user, byte[] state) {
    if (state == null) return of(user, 0, 0);
    ByteBuffer bytes = ByteBuffer.wrap(state);
    return of(user, bytes.getLong(), bytes.getLong());
  }

  /** The two numbers, then the job's ballast: bytes that no compression shrinks. */
  byte[] toState() {
    ByteBuffer bytes = ByteBuffer.allocate(16 + Job.BALLAST).putLong(count).putLong(sum);
    while (bytes.hasRemaining()) bytes.putLong(ThreadLocalRandom.current().nextLong());
    return bytes.array();
  }

  Total plus(long amount) {
    return of(user, count + 1, sum + amount);
  }

  byte[] toJson() {
    String text = "{\"user\":\"" + user + "\",\"count\":" + count + ",\"sum\":" + sum + "}";
    return text.getBytes(StandardCharsets.UTF_8);
  }
}
