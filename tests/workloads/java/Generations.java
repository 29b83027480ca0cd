import java.lang.management.ManagementFactory;
import java.lang.management.MemoryPoolMXBean;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;

/**
 * Generations COUNT runs classes Plugin1000, Plugin1001 and so on, each in a thread of that name.
 * Each is unloaded before the next is loaded, which can then take the addresses of its metadata and
 * code.
 */
public final class Generations extends ClassLoader {
  private Generations() {}

  private static void runPlugin(String name, String template) throws Exception {
    byte[] code = template.replace("Plugin0000", name).getBytes(StandardCharsets.ISO_8859_1);
    Class<?> type = new Generations().defineClass(name, code, 0, code.length);
    Runnable plugin = (Runnable) type.getConstructor().newInstance();
    Workload.start(name, () -> repeat(plugin)).join();
  }

  private static void repeat(Runnable plugin) {
    for (long end = Workload.deadline(0.2); Workload.before(end); ) {
      plugin.run();
    }
  }

  private static long codeBytes() {
    long bytes = 0;
    for (MemoryPoolMXBean pool : ManagementFactory.getMemoryPoolMXBeans()) {
      bytes += pool.getName().startsWith("Code") ? pool.getUsage().getUsed() : 0;
    }
    return bytes;
  }

  public static void main(String[] args) throws Exception {
    byte[] file = Files.readAllBytes(Paths.get(getSystemResource("Plugin0000.class").toURI()));
    String template = new String(file, StandardCharsets.ISO_8859_1);
    long freedBytes = 0;
    for (int i = 0; i < Integer.parseInt(args[0]); i++) {
      long before = codeBytes();
      runPlugin("Plugin" + (1000 + i), template);
      long between = codeBytes();
      System.gc();
      freedBytes += Math.max(0, before - between) + Math.max(0, between - codeBytes());
    }
    Workload.report("freed_code_bytes", freedBytes);
    Workload.report("unloaded", ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount());
  }
}
