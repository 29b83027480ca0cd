import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.zip.GZIPOutputStream;

/** Checkout RATE serves about that many made-up orders a second, for ever, in waves. */
public final class Checkout {
  private static final Pattern SKU = Pattern.compile("[A-Z]{3}-\\d+");
  private static final Deque<byte[]> RECEIPTS = new ArrayDeque<>();

  private record Item(String sku, BigDecimal price) {}

  private Checkout() {}

  private static List<Item> parseCart() {
    List<Item> cart = new ArrayList<>();
    for (int i = 0; i < 600; i++) {
      int number = ThreadLocalRandom.current().nextInt(100_000);
      String[] fields = ("TEA-" + number + "," + number / 100.0).split(",");
      if (SKU.matcher(fields[0]).matches()) {
        cart.add(new Item(fields[0], new BigDecimal(fields[1])));
      }
    }
    return cart;
  }

  private static String renderReceipt(List<Item> cart) {
    return cart.stream()
        .map(item -> String.format("%-12s %s", item.sku(), item.price()))
        .sorted()
        .collect(Collectors.joining("\n"));
  }

  // Compressing under the lock is the fault that the off-CPU flame graph is to show.
  private static synchronized void archive(String receipt) {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (OutputStream out = new GZIPOutputStream(bytes)) {
      out.write(receipt.getBytes(StandardCharsets.UTF_8));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    RECEIPTS.add(bytes.toByteArray());
    if (RECEIPTS.size() > 3000) {
      RECEIPTS.remove();
    }
  }

  public static void main(String[] args) throws InterruptedException {
    AtomicInteger threads = new AtomicInteger();
    ExecutorService pool =
        Executors.newFixedThreadPool(4, task -> new Thread(task, "http-" + threads.incrementAndGet()));
    while (true) {
      for (int i = 0; i < 4; i++) {
        pool.execute(() -> archive(renderReceipt(parseCart())));
      }
      double wave = 1 + 0.5 * Math.sin(System.currentTimeMillis() / 70_000.0);
      Thread.sleep((long) (4000 / (wave * Integer.parseInt(args[0]))));
    }
  }
}
