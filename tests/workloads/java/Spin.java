/** Spin SECONDS [FILE] spins inside a lambda, and then waits for the file to exist. */
public final class Spin {
  private Spin() {}

  public static void main(String[] args) {
    Runnable hot = () -> Workload.spin(Double.parseDouble(args[0]));
    hot.run();
    if (args.length > 1) {
      Workload.awaitFile(args[1]);
    }
    System.out.println("finished");
  }
}
