/**
 * Works 60 frames deep while it watches the clock, and adds up the moments in which it made no
 * progress. Unlike the length of a run, that does not depend on how well the JIT did this time.
 */
public final class Interruptions {
  private static final long SHORTEST_GAP_NS = 2_000;
  private static final long LONGEST_GAP_NS = 1_000_000; // Longer ones are other programs' turns.
  private static long sink = 1;

  private Interruptions() {}

  /** How many times longer the work took than it would have without the gaps. */
  private static double watch(long lengthNs) {
    long lostNs = 0;
    long start = System.nanoTime();
    long last = start;
    while (last - start < lengthNs) {
      for (int i = 0; i < 200; i++) {
        sink = sink * 6364136223846793005L + (sink >>> 29);
      }
      long now = System.nanoTime();
      long gap = now - last;
      lostNs += gap > SHORTEST_GAP_NS && gap < LONGEST_GAP_NS ? gap : 0;
      last = now;
    }
    return (double) (last - start) / (last - start - lostNs);
  }

  private static double descend(int depth, long lengthNs) {
    return depth == 0 ? watch(lengthNs) : descend(depth - 1, lengthNs);
  }

  public static void main(String[] args) {
    for (int i = 0; i < 10; i++) {
      descend(60, 50_000_000L);
    }
    System.out.println("took " + descend(60, 1_000_000_000L));
  }
}
