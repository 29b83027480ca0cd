/** A virtual thread spins below 50 frames, before and after it yields. Needs JDK 21. */
public final class Virtual {
  private Virtual() {}

  private static void beforeYield() {
    Workload.spin(0.3);
  }

  private static void afterYield() {
    Workload.spin(0.3);
  }

  private static void descend(int depth) {
    if (depth > 1) {
      descend(depth - 1);
      return;
    }
    beforeYield();
    Thread.yield();
    afterYield();
  }

  public static void main(String[] args) throws InterruptedException {
    Thread.startVirtualThread(() -> descend(50)).join();
  }
}
