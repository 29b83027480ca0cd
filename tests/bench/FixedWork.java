import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.TreeMap;

/**
 * FixedWork ROUNDS [PASSES] warms up, and then does that much work 30 frames deep. It prints the
 * seconds that this took, and the CPU seconds that all the JVM's threads used meanwhile. Each of the
 * PASSES adds a few percent, in {@code checksum}.
 */
public final class FixedWork {
  private static volatile long sink;
  private static int passes;

  private FixedWork() {}

  private static long descend(int depth) {
    if (depth > 0) {
      return descend(depth - 1) + 1;
    }
    TreeMap<String, Integer> counts = new TreeMap<>();
    for (int i = 0; i < 1000; i++) {
      counts.merge(Integer.toString(i * 7919 % 503), 1, Integer::sum);
    }
    return counts.size() + (passes > 0 ? checksum(counts.size()) : 0);
  }

  private static long checksum(long seed) {
    long sum = seed;
    for (int i = 0; i < passes * 9000; i++) {
      sum = sum * 31 + (sum >>> 7) + i;
    }
    return sum;
  }

  private static void work(int rounds) {
    for (int i = 0; i < rounds; i++) {
      sink += descend(30);
    }
  }

  // The JVM's own counter moves in steps of 10 ms.
  private static long cpuNanoseconds() throws IOException {
    long sum = 0;
    for (File task : new File("/proc/self/task").listFiles()) {
      sum += Long.parseLong(Files.readString(Path.of(task + "/schedstat")).split(" ")[0]);
    }
    return sum;
  }

  public static void main(String[] args) throws IOException {
    int rounds = Integer.parseInt(args[0]);
    passes = args.length > 1 ? Integer.parseInt(args[1]) : 0;
    work(rounds / 2);
    long cpu = cpuNanoseconds();
    long start = System.nanoTime();
    work(rounds);
    double seconds = (System.nanoTime() - start) / 1e9;
    double cpuSeconds = (cpuNanoseconds() - cpu) / 1e9;
    System.out.println("took " + seconds + " " + cpuSeconds);
  }
}
