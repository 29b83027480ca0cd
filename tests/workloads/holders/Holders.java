import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Threads that keep others waiting.
 *
 * <pre>
 * monitor, reentrant  one thread is slow inside the lock, and a decoy just as slow outside it
 * consumer            a task of a pool takes items with wait and notify, which is healthy
 * server              prints its port, and answers one client slowly
 * client PORT         is that client
 * </pre>
 */
public final class Holders {
  private static final class Cache {}

  private static final Cache CACHE = new Cache();
  private static final ReentrantLock LOCK = new ReentrantLock();
  private static boolean usesMonitor;

  private Holders() {}

  private static void slowCall() {
    Workload.sleep(0.04);
  }

  private static void lookUp() {
    if (usesMonitor) {
      synchronized (CACHE) {
        Workload.sink++;
      }
      return;
    }
    LOCK.lock();
    try {
      Workload.sink++;
    } finally {
      LOCK.unlock();
    }
  }

  private static void refreshCache() {
    if (usesMonitor) {
      synchronized (CACHE) {
        slowCall();
      }
      return;
    }
    LOCK.lock();
    try {
      slowCall();
    } finally {
      LOCK.unlock();
    }
  }

  private static void refreshPrivately() {
    slowCall();
    lookUp();
  }

  private static void repeat(String name, Runnable step) {
    Workload.start(
        name,
        () -> {
          while (true) {
            step.run();
            Workload.sleep(0.002);
          }
        });
  }

  private static void runQuery() {
    slowCall();
  }

  private static void serve() throws IOException {
    try (ServerSocket listener = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      System.out.println(listener.getLocalPort());
      Socket socket = listener.accept();
      while (socket.getInputStream().read() >= 0) {
        runQuery();
        socket.getOutputStream().write(1);
      }
    }
  }

  private static void askServer(Socket socket) {
    try {
      socket.getOutputStream().write(1);
      Workload.sink += socket.getInputStream().read();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static Void consume() throws InterruptedException {
    while (true) {
      synchronized (CACHE) {
        CACHE.wait();
      }
    }
  }

  private static void feedConsumer() {
    ExecutorService pool = Executors.newSingleThreadExecutor();
    pool.submit(Holders::consume);
    for (long end = Workload.deadline(3); Workload.before(end); Workload.sleep(0.02)) {
      synchronized (CACHE) {
        CACHE.notifyAll();
      }
    }
    pool.shutdownNow();
  }

  public static void main(String[] arguments) throws IOException {
    if (arguments[0].equals("server")) {
      serve();
    } else if (arguments[0].equals("consumer")) {
      feedConsumer();
    } else if (arguments[0].equals("client")) {
      int port = Integer.parseInt(arguments[1]);
      try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), port)) {
        for (long end = Workload.deadline(3); Workload.before(end); ) {
          askServer(socket);
        }
      }
    } else {
      usesMonitor = arguments[0].equals("monitor");
      repeat("refresher", Holders::refreshCache);
      repeat("decoy", Holders::refreshPrivately);
      for (int i = 1; i <= 8; i++) {
        repeat("worker-" + i, Holders::lookUp);
      }
      Workload.sleep(3);
    }
    Workload.linger();
  }
}
