import java.io.IOException;

/**
 * Recursion DEPTH SECONDS [jcmd] spins below DEPTH frames of {@code descend}. With "jcmd", it then
 * has that tool write its perf map.
 */
public final class Recursion {
  private static long sink = 1;

  private Recursion() {}

  private static void atTheBottom(long nanoseconds) {
    for (long start = System.nanoTime(); System.nanoTime() - start < nanoseconds; ) {
      for (int i = 0; i < 1_000_000; i++) {
        sink = sink * 31 + i;
      }
    }
  }

  private static void descend(int depth, long nanoseconds) {
    if (depth > 1) {
      descend(depth - 1, nanoseconds);
    } else {
      atTheBottom(nanoseconds);
    }
  }

  public static void main(String[] args) throws IOException, InterruptedException {
    String pid = Long.toString(ProcessHandle.current().pid());
    System.out.println("pid ".concat(pid));
    descend(Integer.parseInt(args[0]), (long) (Double.parseDouble(args[1]) * 1e9));
    if (args.length > 2) {
      new ProcessBuilder("jcmd", pid, "Compiler.perfmap").start().waitFor();
    }
  }
}
