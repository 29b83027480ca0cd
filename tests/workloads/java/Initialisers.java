import java.util.concurrent.CountDownLatch;

/**
 * Two threads deadlock in static initialisers that need each other's classes. A third initialiser
 * only waits for work.
 */
public final class Initialisers {
  private static volatile boolean hasEnteredSchema;
  private static volatile boolean hasEnteredDialect;

  private Initialisers() {}

  private static final class Schema {
    static {
      hasEnteredSchema = true;
      while (!hasEnteredDialect) {
        Thread.yield();
      }
      Dialect.use();
    }

    static void use() {}
  }

  private static final class Dialect {
    static {
      hasEnteredDialect = true;
      while (!hasEnteredSchema) {
        Thread.yield();
      }
      Schema.use();
    }

    static void use() {}
  }

  private static final class Listener {
    static {
      try {
        new CountDownLatch(1).await();
      } catch (InterruptedException e) {
        throw new IllegalStateException(e);
      }
    }

    static void use() {}
  }

  public static void main(String[] args) {
    Runnable schema = () -> Schema.use();
    Runnable dialect = () -> Dialect.use();
    Workload.start("listener", () -> Listener.use());
    Workload.start("schema", schema);
    Workload.start("dialect", dialect);
    long start = System.nanoTime();
    Workload.sleep(2);
    Workload.report("deadlocked", (System.nanoTime() - start) / 1e9);
  }
}
