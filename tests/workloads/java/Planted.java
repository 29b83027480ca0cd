import com.sun.management.OperatingSystemMXBean;
import java.io.IOException;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Planted SCENARIO has one fault for a report to find, or none, beside a pool with little work. */
public final class Planted {
  private static final double SECONDS = 2;
  private static volatile Object kept;

  private Planted() {}

  /** Code that each new class loader has to have compiled again. */
  public static final class Rule implements Runnable {
    private long value = 1;

    private void step(int i) {
      value += Long.toString(value * i, 7).hashCode() + new StringBuilder().append(i).indexOf("3");
    }

    @Override
    public void run() {
      for (int i = 0; i < 2000; i++) {
        step(i);
      }
    }
  }

  private static void reloadRules() throws IOException, ReflectiveOperationException {
    URL[] classes = {Planted.class.getProtectionDomain().getCodeSource().getLocation()};
    OperatingSystemMXBean system = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
    while (system.getProcessCpuTime() < SECONDS * 1e9) {
      try (URLClassLoader loader = new URLClassLoader(classes, null)) {
        ((Runnable) loader.loadClass("Planted$Rule").getConstructor().newInstance()).run();
      }
    }
  }

  /** Needs a small heap, which the cache nearly fills. */
  private static void churnCache() {
    Object[] cache = new Object[(int) (Runtime.getRuntime().maxMemory() * 0.6 / 36)];
    int next = 0;
    for (long end = Workload.deadline(SECONDS); Workload.before(end); ) {
      for (int i = 0; i < 10_000; i++) {
        cache[next++ % cache.length] = new long[2];
      }
    }
  }

  private static void copyRequest() {
    for (int i = 0; i < 2000; i++) {
      kept = new byte[1024];
    }
  }

  private static void repeat(Runnable step) {
    for (long end = Workload.deadline(SECONDS); Workload.before(end); Workload.sleep(0.01)) {
      step.run();
    }
  }

  public static void main(String[] args) throws IOException, ReflectiveOperationException {
    ExecutorService pool = Executors.newFixedThreadPool(16);
    for (int i = 0; i < 16; i++) {
      pool.execute(() -> Workload.spin(0.001));
    }
    switch (args[0]) {
      case "gc":
        churnCache();
        break;
      case "jit":
        reloadRules();
        break;
      case "allocation":
        repeat(Planted::copyRequest);
        break;
      default:
        repeat(() -> pool.execute(() -> Workload.spin(0.001)));
    }
    for (GarbageCollectorMXBean collector : ManagementFactory.getGarbageCollectorMXBeans()) {
      Workload.report("collecting", collector.getCollectionTime() / 1000.0);
    }
    Workload.linger();
    pool.shutdown();
  }
}
