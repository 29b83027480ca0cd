// history_bench generate DIRECTORY [WINDOW_SECONDS] stores 24 hours of a made-up host.
// history_bench query DIRECTORY prints the time and peak memory of queries over them.
#include <sys/resource.h>
#include <sys/wait.h>

#include <cmath>
#include <random>

#include "userspace/base/text.h"
#include "userspace/history/queries.h"
#include "userspace/profile/importer.h"
#include "userspace/profile/view/view.h"
#include "userspace/render/format.h"

namespace everflame {
namespace {

constexpr int64_t kHour = 3600 * kSecond;
constexpr int64_t kStart = int64_t{1'772'334'720} * kSecond;  // 03:12, which cuts roll-ups.
constexpr int64_t kEnd = kStart + 24 * kHour;
constexpr int kServices = 40;
constexpr int kThreadsPerService = 20;
constexpr int kStacksPerService = 2000;
constexpr int64_t kTicksPerSecond = int64_t{19} * 4;  // Four busy CPUs.
constexpr int64_t kTickNs = kSecond / 19;

const std::vector<Profile::ValueType> kTypes{{"cpu", "nanoseconds"},
                                             {"offcpu", "nanoseconds"},
                                             {"wall", "nanoseconds"},
                                             {"samples", "count"}};

// Services, their stacks and their threads are each used by Zipf's law. A quarter of the threads
// are replaced every minute, and each service restarts every six hours.
class Host {
 public:
  Host() {
    ProfileBuilder builder(kTypes);
    for (int service = 0; service < kServices; ++service) AddStacks(service, builder);
    code_ = std::move(builder).Build();
  }

  Profile Window(int64_t start_ns, int64_t length_ns) {
    ProfileBuilder builder(kTypes);
    ProfileImporter importer(code_, builder);
    const auto add = [&](int service, int thread, int stack, const char* state, int64_t ns) {
      const bool runs = std::string_view(state) == "running";
      builder.AddSample(importer.ImportStack(stacks_[service * kStacksPerService + stack]),
                        AddLabels(service, thread, state, start_ns - kStart, builder),
                        Profile::Values{runs ? ns : 0, runs ? 0 : ns, ns, runs ? 1 : 0});
    };
    for (int i = 0; i < kServices * kThreadsPerService; ++i) {
      add(i % kServices, i / kServices, i / kServices % 3, "idle", length_ns - Below(kTickNs));
    }
    for (int64_t tick = 0; tick < length_ns / kSecond * kTicksPerSecond; ++tick) {
      add(Zipf(kServices), Zipf(kThreadsPerService), Zipf(kStacksPerService), "running", kTickNs);
      if (tick % 2 == 0) continue;
      add(Zipf(kServices), Zipf(kThreadsPerService), Zipf(50), "lock", Below(kTickNs));
    }
    Profile window = std::move(builder).Build();
    window.start_unix_ns = start_ns;
    window.duration_ns = length_ns;
    return window;
  }

 private:
  // Each stack branches off an earlier one, and is 20 to 60 frames deep.
  void AddStacks(int service, ProfileBuilder& builder) {
    for (int i = 0; i < kStacksPerService; ++i) {
      Profile::Stack stack;
      if (i > 0) stack = builder.profile().stacks[stacks_[service * kStacksPerService + Below(i)]];
      stack.erase(stack.begin(),
                  stack.begin() + std::min<ptrdiff_t>(1 + Below(8), std::ssize(stack)));
      for (int more = 1 + Below(8); stack.size() < 20 || (more > 0 && stack.size() < 60); --more) {
        const std::string name =
            fmt::format("com.example.service{}.RequestHandler.step{}", service, Zipf(1500));
        const Profile::Id function = builder.AddFunction({.name = builder.AddString(name)});
        stack.insert(stack.begin(), builder.AddLocation({.lines = {{function, Zipf(8)}}}));
      }
      stacks_.push_back(builder.AddStack(stack));
    }
  }

  static Profile::Id AddLabels(int service, int thread, const char* state, int64_t age_ns,
                               ProfileBuilder& builder) {
    const int64_t pid = 1 + service + kServices * ((age_ns + service * kHour) / (6 * kHour));
    const int64_t number = thread + (thread % 4 == 3 ? age_ns / (60 * kSecond) * 100 : 0);
    const std::string name = fmt::format("service-{}", service);
    Profile::LabelSet labels{{builder.AddString("pid"), 0, pid},
                             {builder.AddString("tid"), 0, pid * 1'000'000 + number}};
    const auto add = [&](std::string_view key, std::string_view value) {
      labels.push_back({builder.AddString(key), builder.AddString(value)});
    };
    add("thread", fmt::format("worker-{}", number));
    add("process", "java");
    add("service_name", name);
    add("runtime", "jvm");
    add("activity", "app");
    add("state", state);
    return builder.AddLabels(std::move(labels));
  }

  int Below(int64_t limit) { return static_cast<int>(random_() % limit); }
  int Zipf(int limit) { return static_cast<int>(std::pow(limit + 1, Below(1 << 20) / 0x1p20)) - 1; }

  std::mt19937 random_{1};  // NOLINT(cert-msc51-cpp): every run must measure the same history.
  Profile code_;
  std::vector<Profile::Id> stacks_;
};

// The first and last 20 minutes, which ranges cut, always have windows of 10 s.
void Generate(HistoryStore& store, int64_t window_ns) {
  Host host;
  for (int64_t now = kStart; now < kEnd;) {
    const bool inner = now >= kStart + kHour / 3 && now + window_ns <= kEnd - kHour / 3;
    const Profile window = host.Window(now, inner ? window_ns : 10 * kSecond);
    now += window.duration_ns;
    store.Append(window, {now, now});
  }
}

// Runs in a process of its own, so that the peak is this query's.
template <typename Query>
bool Measure(std::string_view name, const Query& query) {
  const int64_t start_ns = MonotonicNs();
  const pid_t child = fork();
  if (child == 0) _exit(query() ? 0 : 1);
  int status = -1;
  rusage usage{};
  wait4(child, &status, 0, &usage);
  const auto seconds = [](timeval time) {
    return ToSeconds(time.tv_sec * kSecond + time.tv_usec * kMicrosecond);
  };
  fmt::print("{:36} {:5.2f} s, {:5.2f} s of CPU, peak {:3} MiB{}\n", name,
             ToSeconds(MonotonicNs() - start_ns), seconds(usage.ru_utime) + seconds(usage.ru_stime),
             usage.ru_maxrss >> 10, status == 0 ? "" : ", FAILED");
  return status == 0;
}

bool RendersAllTicks(HistoryStore& store, UnixRange range, Format format) {
  Profile profile = QueryProfile(store, range, {}).value().content;
  profile = ApplyView(profile, {}).value();
  int64_t ticks = 0;
  for (const Profile::Sample& sample : profile.samples) ticks += sample.values[3];
  return ticks == profile.duration_ns / kSecond * kTicksPerSecond &&
         profile.duration_ns >= range.to_ns - range.from_ns && !Render(profile, format, "").empty();
}

bool MeasureQueries(HistoryStore& store) {
  const UnixRange day{kStart + 10 * kSecond, kEnd - 10 * kSecond};
  const SampleFilter one_service{Selector::Parse(R"(service_name="service-0")").value()};
  const SampleFilter by_service{.labels = std::vector<std::string>{"service_name"}};
  bool ok = Measure("24 h as pprof", [&] { return RendersAllTicks(store, day, Format::kPprof); });
  ok &=
      Measure("24 h as folded text", [&] { return RendersAllTicks(store, day, Format::kFolded); });
  ok &= Measure("24 h of one service", [&] { return QueryProfile(store, day, one_service).ok(); });
  ok &= Measure("24 h timeline by service",
                [&] { return QueryTimeline(store, day, 60 * kSecond, by_service).ok(); });
  ok &= Measure("24 h timeline with stalls", [&] {
    std::vector<Stall> stalls;
    return QueryTimeline(store, day, 60 * kSecond, by_service, &stalls).ok();
  });
  ok &= Measure("24 h of all label sets",
                [&] { return QueryTimeline(store, day, 24 * kHour, {}).ok(); });
  ok &= Measure("2.4 h as pprof", [&] {
    return RendersAllTicks(store, {kEnd - 24 * kHour / 10, kEnd}, Format::kPprof);
  });
  ok &= Measure("5 min as pprof",
                [&] { return RendersAllTicks(store, {kEnd - kHour / 12, kEnd}, Format::kPprof); });
  return ok;
}

int RunBenchmark(const std::vector<std::string>& arguments) {
  const int64_t seconds = arguments.size() == 3 ? ParseInteger<int>(arguments[2]).value_or(0) : 10;
  if (arguments.size() < 2 || seconds <= 0) {
    fmt::print(stderr, "usage: history_bench generate|query DIRECTORY [WINDOW_SECONDS]\n");
    return 2;
  }
  const auto store = HistoryStore::Open({.directory = arguments[1], .types = kTypes}, {kEnd, kEnd});
  if (!store.ok()) {
    fmt::print(stderr, "{}\n", Message(store.status()));
    return 1;
  }
  if (arguments[0] == "generate") Generate(**store, seconds * kSecond);
  const HistoryStats stats = (*store)->stats();
  fmt::print("{} files, {} MiB\n", stats.blocks, stats.disk_bytes >> 20);
  return arguments[0] == "generate" || MeasureQueries(**store) ? 0 : 1;
}

}  // namespace
}  // namespace everflame

// NOLINTNEXTLINE(bugprone-exception-escape): a failed query should end the benchmark.
int main(int argc, char** argv) { return everflame::RunBenchmark({argv + 1, argv + argc}); }
