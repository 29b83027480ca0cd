import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/** Usage: Locks contended SECONDS, or Locks deadlocked SECONDS JNI_LIBRARY. */
final class Locks {
  static final class Ledger {}

  static final class Journal {}

  static final Ledger ledger = new Ledger();
  static final Journal journal = new Journal();
  static final Lock reentrant = new ReentrantLock();
  static final Lock writing = new ReentrantReadWriteLock().writeLock();
  static volatile Object garbage;

  private Locks() {}

  static native void lockNativeMutex();

  static void hold() {
    garbage = new byte[20_000];
    LockSupport.parkNanos(300_000);
  }

  static void inJournal() {
    synchronized (journal) {
      hold();
    }
  }

  /** Waits for one monitor with what is left of a wait for another on its stack. */
  static void inLedger() {
    synchronized (ledger) {
      inJournal();
    }
  }

  static synchronized void inClass() {
    hold();
  }

  static void with(Lock lock, Runnable body) {
    lock.lock();
    try {
      body.run();
    } finally {
      lock.unlock();
    }
  }

  static void inWriting() {
    with(writing, Locks::hold);
  }

  static void inReentrant() {
    with(reentrant, Locks::inWriting);
  }

  static void contend() {
    Runnable[] steps = {
      Locks::inLedger, Locks::inJournal, Locks::inClass, Locks::inReentrant, Locks::inWriting
    };
    for (int i = 0; i < 16; i++) {
      Workload.start(
          "worker-" + i,
          () -> {
            for (java.util.Random random = new java.util.Random(); ; ) {
              steps[random.nextInt(steps.length)].run();
            }
          });
    }
  }

  /** Runs its argument while it holds some lock. */
  interface Guard {
    void around(Runnable body);
  }

  static Guard monitor(Object object) {
    return body -> {
      synchronized (object) {
        body.run();
      }
    };
  }

  static Guard locked(Lock lock) {
    return body -> with(lock, body);
  }

  static Guard tried(Lock lock) {
    return body -> {
      try {
        lock.tryLock(1, TimeUnit.HOURS);
      } catch (InterruptedException e) {
        throw new IllegalStateException(e);
      }
      body.run();
    };
  }

  /** Each thread takes its own lock and then the next one's. A victim wants the first. */
  static void ring(String name, Guard... guards) {
    CountDownLatch allHold = new CountDownLatch(guards.length);
    for (int i = 0; i < guards.length; i++) {
      Guard own = guards[i];
      Guard next = guards[(i + 1) % guards.length];
      Workload.start(
          name + "-" + (char) ('a' + i),
          () ->
              own.around(
                  () -> {
                    allHold.countDown();
                    await(allHold);
                    next.around(() -> {});
                  }));
    }
    await(allHold);
    Workload.start(name + "-victim", () -> guards[0].around(() -> {}));
  }

  static void await(CountDownLatch latch) {
    while (latch.getCount() > 0) {
      Workload.sleep(0.01);
    }
  }

  static void deadlock() {
    Guard nativeMutex =
        body -> {
          lockNativeMutex();
          body.run();
        };
    ring("monitors", monitor(ledger), monitor(journal));
    ring("mixed", monitor(Locks.class), locked(reentrant), nativeMutex, locked(writing));
    ring("timed", monitor(new Object()), tried(new ReentrantLock()));
  }

  @SuppressWarnings("restricted") // It loads a native library.
  public static void main(String[] arguments) {
    if (arguments[0].equals("contended")) {
      contend();
    } else {
      System.load(arguments[2]);
      deadlock();
    }
    System.out.println("ready");
    Workload.sleep(Double.parseDouble(arguments[1]));
  }
}
