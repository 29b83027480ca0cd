/** Crowd THREADS: a pool whose threads all sleep for good. */
public final class Crowd {
  private Crowd() {}

  static void sleep() {
    Workload.sleep(1e6);
  }

  public static void main(String[] arguments) {
    for (int i = 0; i < Integer.parseInt(arguments[0]); i++) {
      Workload.start("pool-1-sleeping-thread-" + i, Crowd::sleep);
    }
    sleep();
  }
}
