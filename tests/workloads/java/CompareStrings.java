/** Spends its time in the JIT's own code for String.compareTo, which moves the stack pointer. */
public final class CompareStrings {
  private CompareStrings() {}

  private static int compareAll(String[] words) {
    int sum = 0;
    for (int i = 1; i < words.length; i++) {
      sum += words[i].compareTo(words[i - 1]);
    }
    return sum;
  }

  public static void main(String[] args) {
    String[] words = new String[200];
    for (int i = 0; i < words.length; i++) {
      words[i] = String.format("%300d", i);
    }
    for (int round = 0; round < 100_000; round++) {
      Workload.sink += compareAll(words);
    }
    Workload.linger();
  }
}
