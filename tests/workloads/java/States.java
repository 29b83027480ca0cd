import java.util.Random;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.zip.Deflater;

/**
 * Keeps one thread in each kind of wait, while the main thread works in JNI code and in the VM.
 * Threads that wait once report for how long, under their names.
 */
public final class States {
  private static final Object MONITOR = new Object();

  private States() {}

  private static Thread timed(String name, Runnable wait) {
    return Workload.start(
        name,
        () -> {
          long start = System.nanoTime();
          wait.run();
          double seconds = (System.nanoTime() - start) / 1e9;
          synchronized (States.class) {
            Workload.report(name, seconds);
          }
        });
  }

  private static void enterMonitor() {
    synchronized (MONITOR) {
      Workload.sink++;
    }
  }

  private static void acquire(Lock lock) {
    lock.lock();
    lock.unlock();
  }

  private static void compress() {
    byte[] input = new byte[1 << 18];
    byte[] output = new byte[1 << 19];
    new Random(1).nextBytes(input);
    Deflater deflater = new Deflater();
    for (long end = Workload.deadline(0.4); Workload.before(end); deflater.reset()) {
      deflater.setInput(input);
      deflater.finish();
      deflater.deflate(output);
    }
  }

  private static void fillInStackTraces() {
    Throwable throwable = new Throwable();
    for (long end = Workload.deadline(0.4); Workload.before(end); ) {
      throwable.fillInStackTrace();
    }
  }

  public static void main(String[] args) throws InterruptedException {
    ExecutorService pool = Executors.newFixedThreadPool(1, body -> new Thread(body, "fixed_pool"));
    pool.execute(() -> {});
    new ForkJoinPool(1).execute(() -> {});
    Lock lock = new ReentrantLock();
    ReadWriteLock table = new ReentrantReadWriteLock();
    lock.lock();
    table.writeLock().lock();
    Thread[] waiters;
    synchronized (MONITOR) {
      waiters =
          new Thread[] {
            timed("monitor", States::enterMonitor),
            timed("reentrant_lock", () -> acquire(lock)),
            timed("read_lock", () -> acquire(table.readLock())),
            timed("sleeper", () -> Workload.sleep(0.8)),
          };
      compress();
      fillInStackTraces();
    }
    lock.unlock();
    table.writeLock().unlock();
    for (Thread waiter : waiters) {
      waiter.join();
    }
    Workload.linger();
    pool.shutdown();
  }
}
