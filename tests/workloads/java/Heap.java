import com.sun.management.ThreadMXBean;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.util.Random;
import java.util.concurrent.locks.LockSupport;

/**
 * Heap STEP... takes the steps in order, and reports the JVM's own counters for each:
 *
 * <pre>
 * retain    builds the live objects that make collections long
 * collect   has the heap collected, while another thread spins in spinThroughCollections
 * dump      stops the world without collecting, while one spins in spinThroughDumps
 * allocate  allocates at two sites, 3 to 1
 * await     waits for a file named "go"
 * stay      prints "done" and never ends
 * </pre>
 */
public final class Heap {
  private static final ThreadMXBean THREADS = (ThreadMXBean) ManagementFactory.getThreadMXBean();

  @SuppressWarnings("deprecation") // Its successor needs JDK 19.
  private static final long MAIN_THREAD = Thread.currentThread().getId();

  private static volatile boolean spinning;
  private static volatile Object garbage;
  private static Object[][] live;

  private Heap() {}

  private static void retain() {
    live = new Object[1000][1000];
    for (Object[] row : live) {
      for (int i = 0; i < row.length; i++) {
        row[i] = new Object();
      }
    }
    System.gc();
  }

  private static void spinThroughCollections() {
    while (spinning) {
      Workload.sink++;
    }
  }

  private static void spinThroughDumps() {
    while (spinning) {
      Workload.sink++;
    }
  }

  // The gaps let the bystander run, so that each pause has to stop it anew.
  private static void repeatBeside(Runnable bystander, Runnable pause) throws InterruptedException {
    spinning = true;
    Thread thread = Workload.start("bystander", bystander);
    Workload.sleep(0.05);
    for (long end = Workload.deadline(0.7); Workload.before(end); Workload.sleep(0.02)) {
      pause.run();
    }
    spinning = false;
    thread.join();
  }

  private static void parkBelow(int depth) {
    if (depth > 0) {
      parkBelow(depth - 1);
    }
    while (true) {
      LockSupport.park();
    }
  }

  private static void dump() throws InterruptedException {
    for (int i = 0; i < 30; i++) {
      Workload.start("deep", () -> parkBelow(900));
    }
    repeatBeside(Heap::spinThroughDumps, Thread::getAllStackTraces);
  }

  private static void allocateBytes() {
    garbage = new byte[1024];
  }

  private static void allocateLongs() {
    garbage = new long[128];
  }

  // A fixed order would resonate with the size of the allocation buffers.
  private static void allocate() {
    Random random = new Random(1);
    for (int i = Integer.getInteger("arrays", 5_000_000); i > 0; i--) {
      if (random.nextInt(4) == 0) {
        allocateLongs();
      } else {
        allocateBytes();
      }
    }
  }

  private static double collectionSeconds() {
    return ManagementFactory.getGarbageCollectorMXBeans().stream()
            .mapToLong(GarbageCollectorMXBean::getCollectionTime)
            .sum()
        / 1e3;
  }

  private static long allocatedBytes() {
    return THREADS.getThreadAllocatedBytes(MAIN_THREAD);
  }

  private static void take(String step) throws InterruptedException {
    switch (step) {
      case "retain":
        retain();
        break;
      case "collect":
        repeatBeside(Heap::spinThroughCollections, System::gc);
        break;
      case "dump":
        dump();
        break;
      case "allocate":
        allocate();
        break;
      case "await":
        Workload.awaitFile("go");
        break;
      case "stay":
        System.out.println("done");
        Thread.currentThread().join();
        break;
      default:
        throw new IllegalArgumentException(step);
    }
  }

  public static void main(String[] steps) throws InterruptedException {
    Workload.sleep(0.5); // A profiler can place its probes only after it has noticed the JVM.
    for (String step : steps) {
      double seconds = collectionSeconds();
      long bytes = allocatedBytes();
      take(step);
      Workload.report(step + "_bytes", allocatedBytes() - bytes);
      Workload.report(step + "_gc_seconds", collectionSeconds() - seconds);
    }
  }
}
