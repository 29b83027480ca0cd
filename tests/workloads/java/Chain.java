/**
 * Chain [deoptimise] spins and then sleeps below 300 frames that have been compiled and inlined
 * into each other. It prints those frames as the JVM itself sees them, outermost first. With
 * "deoptimise", their code is thrown away while they are on the stack.
 */
public final class Chain extends Thread {
  private static final int ROUNDS = 100;

  /** Compiled code relies on this class having no subclass, until LateStep is loaded. */
  static class Step {
    int next(int rounds) {
      return rounds - 1;
    }
  }

  static final class LateStep extends Step {
    @Override
    int next(int rounds) {
      return 0;
    }
  }

  private final boolean deoptimise;
  private Step step = new Step();
  private boolean warm;

  private Chain(boolean deoptimise) {
    super("a-thread-name-that-is-40-characters-long");
    this.deoptimise = deoptimise;
  }

  private static int currentLine() {
    return new Throwable().getStackTrace()[1].getLineNumber();
  }

  private static final int MIX_LINE = currentLine() + 3;

  private static long mix(long x, long y) {
    return (((x * x + y) * x + y) * x + y) * x + y;
  }

  private static long mixMany(long value) {
    for (int i = 0; i < 20_000; i++) {
      value = mix(value, i);
    }
    return value;
  }

  private static void spin() {
    for (long end = Workload.deadline(0.5); Workload.before(end); ) {
      Workload.sink = mixMany(Workload.sink);
    }
  }

  private void atTheBottom() {
    StackTraceElement[] frames = new Throwable().getStackTrace();
    StringBuilder text = new StringBuilder();
    for (int i = frames.length - 1; i > 0; i--) {
      text.append("frame ").append(frames[i]).append('\n');
    }
    System.out.print(text);
    if (deoptimise) {
      loadLateStep();
    }
    spin();
    Workload.sleep(0.2);
  }

  // By name, because the verifier would load the class early for a plain assignment.
  private void loadLateStep() {
    try {
      step = (Step) Class.forName("Chain$LateStep").getDeclaredConstructor().newInstance();
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException(e);
    }
  }

  private void first(int rounds) {
    second(step.next(rounds));
  }

  private void second(int rounds) {
    third(rounds);
  }

  private void third(int rounds) {
    if (rounds > 0) {
      first(rounds);
    } else if (warm) {
      atTheBottom();
    }
  }

  @Override
  public void run() {
    for (long end = Workload.deadline(0.3); Workload.before(end); ) {
      first(ROUNDS);
      Workload.sink = mixMany(Workload.sink);
    }
    warm = true;
    first(ROUNDS);
  }

  public static void main(String[] args) throws InterruptedException {
    Workload.report("mix_line", MIX_LINE);
    Chain chain = new Chain(args.length > 0);
    chain.start();
    chain.join();
    Workload.linger();
  }
}
