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

  Tally() {
    ALL.add(this);
  }

  Total emitted(Total total) {
    ++rowsOut;
    counts += total.count;
    sums += total.sum;
    return total;
  }

  static long print() {
    long[] all = new long[4];
    for (Tally tally : ALL) {
      all[0] += tally.rowsIn;
      all[1] += tally.rowsOut;
      all[2] += tally.counts;
      all[3] += tally.sums;
    }
    System.out.println("progress " + all[0] + " " + all[1] + " " + all[2] + " " + all[3]);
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
