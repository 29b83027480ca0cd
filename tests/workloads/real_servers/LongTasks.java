import java.io.File;

/**
 * LongTasks TASKS SECONDS: once the file "go" exists, runs tasks at the bottom of a deep stack. They
 * come from callerA and callerB in turn, and the leaf tells the true caller.
 */
public final class LongTasks {
  static final int LAYERS = 400;

  private LongTasks() {}

  static void leafA(double seconds) {
    Workload.spin(seconds);
  }

  static void leafB(double seconds) {
    Workload.spin(seconds);
  }

  static void layer(int count, boolean isA, double seconds) {
    if (count > 0) {
      layer(count - 1, isA, seconds);
    } else if (isA) {
      leafA(seconds);
    } else {
      leafB(seconds);
    }
  }

  static void callerA(double seconds) {
    layer(LAYERS, true, seconds);
  }

  static void callerB(double seconds) {
    layer(LAYERS, false, seconds);
  }

  public static void main(String[] arguments) {
    Workload.spin(0.5);
    Workload.awaitFile("go");
    double seconds = Double.parseDouble(arguments[1]);
    for (int task = 0; task < Integer.parseInt(arguments[0]); task += 2) {
      callerA(seconds);
      callerB(seconds);
    }
    System.out.println("done");
    while (new File("go").exists()) {
      Workload.sleep(0.1);
    }
  }
}
