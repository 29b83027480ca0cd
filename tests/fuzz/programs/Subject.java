import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.function.LongUnaryOperator;

/**
 * Runs one short loop through interpreted, compiled, inlined and stub frames. Once that is warm, it
 * prints the threads that sleep and that work, each as PID/task/TID.
 */
public final class Subject {
  private static final int WARM_TURNS = 300_000;
  private static final LongUnaryOperator[] STEPS = {x -> x + 1, x -> x * 3, x -> x ^ 5};
  private static final int[] NUMBERS = new int[64];
  private static volatile String worker;
  private static volatile long turns;

  private Subject() {}

  private static long interpreted(long value) {
    return compiled(0, (long) Math.sqrt(value));
  }

  private static long inlined(int depth, long value) {
    return depth > 1 ? compiled(depth - 1, value) + 1 : interpreted(value);
  }

  private static long compiled(int depth, long value) {
    if (depth > 0) {
      return inlined(depth, value) * 31;
    }
    System.arraycopy(NUMBERS, 0, NUMBERS, 32, (int) (value & 15));
    return STEPS[(int) (value % STEPS.length)].applyAsLong(value);
  }

  private static String ownThread() {
    try {
      return Files.readSymbolicLink(Paths.get("/proc/thread-self")).toString();
    } catch (IOException e) {
      throw new IllegalStateException(e);
    }
  }

  private static void work() {
    worker = ownThread();
    while (true) {
      compiled(3, turns++);
    }
  }

  public static void main(String[] args) throws InterruptedException {
    Thread thread = new Thread(Subject::work, "worker");
    thread.setDaemon(true);
    thread.start();
    while (turns < WARM_TURNS) {
      Thread.sleep(10);
    }
    System.out.println(ownThread() + " " + worker);
    while (!System.out.checkError()) {
      Thread.sleep(1000);
      System.out.println();
    }
  }
}
