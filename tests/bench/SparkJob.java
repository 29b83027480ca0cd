import org.apache.spark.sql.SparkSession;

/** SparkJob SECONDS repeats a join, an aggregation, a sort and some JSON work, on two threads. */
public final class SparkJob {
  private static final String[] QUERIES = {
    "select label, count(*), sum(amount) from sales join shops using (shop) group by label",
    "select max(place) from (select rank() over (partition by shop order by note) place from sales)",
    "select count(distinct get_json_object(to_json(struct(note, amount)), '$.note')) from sales",
  };

  private SparkJob() {}

  public static void main(String[] args) {
    SparkSession spark =
        SparkSession.builder()
            .master("local[2]")
            .config("spark.ui.enabled", "false")
            .config("spark.driver.host", "127.0.0.1")
            .config("spark.driver.bindAddress", "127.0.0.1")
            .config("spark.local.dir", ".")
            .config("spark.log.level", "ERROR")
            .config("spark.sql.shuffle.partitions", "4")
            .getOrCreate();
    spark
        .range(1_000_000)
        .selectExpr("id * 7919 % 5003 shop", "id % 997 amount", "hex(hash(id) % 100000) note")
        .createOrReplaceTempView("sales");
    spark
        .range(5003)
        .selectExpr("id shop", "concat('region-', id % 50) label")
        .createOrReplaceTempView("shops");
    long end = System.nanoTime() + Long.parseLong(args[0]) * 1_000_000_000;
    for (int i = 0; System.nanoTime() - end < 0; i++) {
      spark.sql(QUERIES[i % QUERIES.length]).collectAsList();
      System.out.println("query done");
    }
    spark.stop();
  }
}
