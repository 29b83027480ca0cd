/** Generations loads copies of this class under other numbers. */
public final class Plugin0000 implements Runnable {
  @Override
  public void run() {
    long value = System.nanoTime();
    for (int i = 0; i < 20_000; i++) {
      value = value * 31 + i;
    }
    if (value == 0) {
      Thread.yield(); // Keeps the loop from being optimised away.
    }
  }
}
