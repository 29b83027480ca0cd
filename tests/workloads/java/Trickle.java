import java.util.TreeMap;

/** Does a little varied work now and then, for ever, so that many can share a small machine. */
public final class Trickle {
  private Trickle() {}

  public static void main(String[] args) throws InterruptedException {
    TreeMap<String, Integer> words = new TreeMap<>();
    for (int round = 0; ; round++) {
      for (int i = 0; i < 300; i++) {
        for (String word : String.format("%d %x", i, round % 50).split("\\s+")) {
          words.merge(word, 1, Integer::sum);
        }
      }
      Thread.sleep(100);
    }
  }
}
