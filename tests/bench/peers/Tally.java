import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;

/**
 * One task's counts. A thread prints the totals of all tasks. The fields are plain, so that counting
 * costs a peer next to nothing.
 */
final class Tally {
  private static final List<Tally> ALL = new CopyOnWriteArrayList<>();

  long rowsIn;
  private long rowsOut;
  private long counts;
  private long sums;
  private long maxima;

  Tally() {
    ALL.add(this);
  }

  Total emitted(Total total) {
    emitted(total.count, total.sum, 0);
    return total;
  }

  void emitted(long count, long sum, long max) {
    counts += count;
    sums += sum;
    maxima += max;
    ++rowsOut;
  }

  static long print() {
    long[] all = new long[5];
    for (Tally tally : ALL) {
      all[0] += tally.rowsIn;
      all[1] += tally.rowsOut;
      all[2] += tally.counts;
      all[3] += tally.sums;
      all[4] += tally.maxima;
    }
    System.out.println("progress " + all[0] + " " + all[1] + " " + all[2] + " " + all[3] + " " + all[4]);
    return all[0];
  }

  static void keepPrinting() {
    Thread.ofPlatform().start(() -> {
      try {
        while (true) Thread.sleep(print() == 0 ? 10 : 100);
      } catch (InterruptedException stopped) {
        Thread.currentThread().interrupt();
      }
    });
  }
}
