import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;

/** Scores orders by customer in eight subtasks until it is ended. One customer has nine in ten. */
public final class FlinkJob {
  private static final long HOT_CUSTOMER = -1;

  private FlinkJob() {}

  private static long customerOf(long order) {
    return order % 10 == 0 ? order / 10 % 1000 : HOT_CUSTOMER;
  }

  private static final class Score extends RichMapFunction<Long, Long> {
    private static final long serialVersionUID = 1;
    private long hotOrders;

    @Override
    public Long map(Long order) {
      // Late enough for the JVM to have warmed up.
      if (customerOf(order) == HOT_CUSTOMER && ++hotOrders == 100_000) {
        System.out.println("hot " + Thread.currentThread().getName());
      }
      long score = order;
      for (int i = 0; i < 50_000; i++) {
        score = score * 31 + (score >>> 7) + i;
      }
      return score;
    }
  }

  public static void main(String[] args) throws Exception {
    Configuration settings = new Configuration();
    for (String key :
        new String[] {
          "rest.address", "rest.bind-address", "jobmanager.rpc.address", "jobmanager.bind-host",
          "taskmanager.host", "taskmanager.bind-host"
        }) {
      settings.setString(key, "127.0.0.1");
    }
    settings.setString("rest.bind-port", "0");
    settings.setString("io.tmp.dirs", ".");
    StreamExecutionEnvironment flink =
        StreamExecutionEnvironment.createLocalEnvironment(8, settings);
    flink
        .fromSequence(0, Long.MAX_VALUE - 1)
        .setParallelism(1)
        .keyBy(FlinkJob::customerOf)
        .map(new Score())
        .name("Score")
        .sinkTo(new DiscardingSink<>());
    flink.execute("orders");
  }
}
