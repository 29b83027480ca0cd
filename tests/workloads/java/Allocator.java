import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;

/** For each line of its input, allocates a GiB in about ten seconds, and reports the JVM's count. */
public final class Allocator {
  private static volatile Object garbage;

  private Allocator() {}

  private static void allocateSteadily() {
    for (int round = 0; round < 256; round++) {
      for (int i = 0; i < 4096; i++) {
        garbage = new byte[1024];
      }
      Workload.sleep(0.035);
    }
  }

  @SuppressWarnings("deprecation") // The successor of getId needs JDK 19.
  public static void main(String[] args) throws java.io.IOException {
    ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    long self = Thread.currentThread().getId();
    while (System.in.read() == '\n') {
      long before = threads.getThreadAllocatedBytes(self);
      allocateSteadily();
      Workload.report("alloc", threads.getThreadAllocatedBytes(self) - before);
    }
  }
}
