/**
 * As the system class loader, it holds up the JVM's start-up, as a Java agent does, for the seconds
 * in the property "delay". The JVM names its main class only afterwards.
 */
public final class SlowStart extends ClassLoader {
  public SlowStart(ClassLoader parent) {
    super(parent);
    System.out.println("starting");
    long start = System.nanoTime();
    Workload.sleep(Double.parseDouble(System.getProperty("delay")));
    Workload.report("delay", (System.nanoTime() - start) / 1e9);
  }

  public static void main(String[] args) {
    Workload.spin(0.2);
    Workload.linger();
  }
}
