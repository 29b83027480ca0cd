import java.io.File;

/** What the Java workloads share. */
final class Workload {
  static volatile long sink = 1;

  private Workload() {}

  static void report(String name, double value) {
    System.out.append(name).append(' ').println(value);
  }

  static long deadline(double seconds) {
    return System.nanoTime() + (long) (seconds * 1e9);
  }

  static boolean before(long deadline) {
    return System.nanoTime() - deadline < 0;
  }

  static void sleep(double seconds) {
    try {
      Thread.sleep((long) (seconds * 1000));
    } catch (InterruptedException e) {
      throw new IllegalStateException(e);
    }
  }

  /** A method that a profiler first meets just before the JVM exits can no longer be read. */
  static void linger() {
    sleep(0.3);
  }

  static void spin(double seconds) {
    for (long end = deadline(seconds); before(end); ) {
      long value = sink;
      for (int i = 0; i < 50_000; i++) {
        value = value * 31 + i;
      }
      sink = value;
    }
  }

  static Thread start(String name, Runnable body) {
    Thread thread = new Thread(body, name);
    thread.setDaemon(true);
    thread.start();
    return thread;
  }

  /** Prints "ready", and waits for the test to create a file. */
  static void awaitFile(String name) {
    System.out.println("ready");
    while (!new File(name).exists()) {
      sleep(0.05);
    }
  }
}
