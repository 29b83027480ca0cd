package io.shop;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.channels.Selector;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/**
 * Till lock|worker|waits [SECONDS] runs for three seconds by default. The name of its package begins
 * like one of Go's.
 */
public final class Till {
  private static final Object DRAWER = new Object();

  private Till() {}

  private static Void pay() throws InterruptedException {
    synchronized (DRAWER) {
      Thread.sleep(10);
    }
    Thread.sleep(1);
    return null;
  }

  // As a Spark task waits for the rows of its Python worker.
  private static Void awaitWorker(Selector selector) throws IOException {
    selector.select(50);
    return null;
  }

  private static Void backOff() throws InterruptedException {
    Thread.sleep(50);
    return null;
  }

  private static Void printReceipt(OutputStream printer) throws IOException {
    printer.write(new byte[1 << 20]);
    return null;
  }

  private static Runnable forever(Callable<Void> step) {
    return () -> {
      try {
        while (true) {
          step.call();
        }
      } catch (Exception e) {
        throw new IllegalStateException(e);
      }
    };
  }

  public static void main(String[] args) throws IOException, InterruptedException {
    ExecutorService pool = Executors.newCachedThreadPool();
    if (args[0].equals("lock")) {
      for (int i = 1; i <= 4; i++) {
        new Thread(forever(Till::pay), "clerk-" + i).start();
      }
    } else if (args[0].equals("worker")) {
      Selector selector = Selector.open();
      pool.execute(forever(() -> awaitWorker(selector)));
    } else {
      OutputStream printer = new ProcessBuilder("sleep", "3").start().getOutputStream();
      new Thread(forever(() -> printReceipt(printer)), "printer").start();
      new Thread(forever(Till::backOff), "ticker").start();
      pool.execute(forever(Till::backOff));
    }
    Thread.sleep(1000L * (args.length > 1 ? Integer.parseInt(args[1]) : 3));
    Runtime.getRuntime().halt(0);
  }
}
