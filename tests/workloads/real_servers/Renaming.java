/** Renaming PREFIX SECONDS: a thread names itself after each of its tasks, which take 50 ms. */
public final class Renaming {
  private Renaming() {}

  static void load() {
    Workload.spin(0.05);
  }

  static void store() {
    Workload.spin(0.05);
  }

  static void work(String prefix, double seconds) {
    for (long end = Workload.deadline(seconds); Workload.before(end); ) {
      Thread.currentThread().setName(prefix + "load");
      load();
      Thread.currentThread().setName(prefix + "store");
      store();
    }
    Workload.linger();
  }

  public static void main(String[] arguments) throws InterruptedException {
    Workload.start("worker", () -> work(arguments[0], Double.parseDouble(arguments[1]))).join();
  }
}
