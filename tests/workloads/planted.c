// Each scenario has one fault for a report to find, or none, beside a pool that waits for work.
#include <fcntl.h>
#include <sched.h>

#include "tests/workloads/workload.h"

enum { kWorkers = 4, kIdleThreads = 20 };
static const double kSeconds = 1.5;

static double deadline;
static pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER;

static int goes_on(void) { return wall_seconds() < deadline; }

static void name_by_number(const char* prefix, void* number) {
  char name[16];
  snprintf(name, sizeof(name), "%s-%d", prefix, (int)(long)number);
  name_this_thread(name);
}

static FRAME void* await_work(void* number) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static pthread_cond_t work = PTHREAD_COND_INITIALIZER;
  name_by_number("pool", number);
  pthread_mutex_lock(&mutex);
  for (;;) pthread_cond_wait(&work, &mutex);
}

// The time that the scheduler says this thread has waited for a CPU.
static double queued_seconds(void) {
  char text[128] = "";
  const int file = open("/proc/thread-self/schedstat", O_RDONLY);
  REQUIRE(pread(file, text, sizeof(text) - 1, 0) > 0);
  close(file);
  return atof(strchr(text, ' ')) / 1e9;
}

static void (*work_of_worker)(long number);

static void* worker(void* number) {
  name_by_number("worker", number);
  while (goes_on()) work_of_worker((long)number);
  if ((long)number == 2) report("hot", cpu_seconds());
  report("queued", queued_seconds());
  return NULL;
}

static void run_workers(void (*work)(long number)) {
  pthread_t workers[kWorkers];
  deadline = wall_seconds() + kSeconds;
  work_of_worker = work;
  for (long i = 0; i < kIdleThreads; ++i) start_worker(await_work, (void*)i);
  for (long i = 0; i < kWorkers; ++i) workers[i] = start_worker(worker, (void*)i);
  for (long i = 0; i < kWorkers; ++i) pthread_join(workers[i], NULL);
}

static FRAME void serve(long number) {
  (void)number;
  spin(0.002);
  nap(0.03);
}

static FRAME void* rebuild_index(void* unused) {
  name_this_thread("indexer\x1b[2J");
  for (const double end = wall_seconds() + kSeconds; wall_seconds() < end;) count_down(500000);
  report("pinned", cpu_seconds());
  return unused;
}

static FRAME void score_partition(long number) {
  spin(number == 2 ? 0.03 : 0.003);
  nap(number == 2 ? 0.005 : 0.04);
}

static FRAME void update_account(long number) {
  (void)number;
  const double start = wall_seconds() - queued_seconds();
  pthread_mutex_lock(&accounts);
  report("locked_out", wall_seconds() - queued_seconds() - start);
  spin(0.01);
  pthread_mutex_unlock(&accounts);
  nap(0.001);
}

static FRAME void* close_books(void* unused) {
  name_this_thread("closer");
  pthread_mutex_lock(&accounts);
  return unused;
}

static FRAME void crunch(long number) {
  (void)number;
  count_down(500000);
}

static FRAME void draw_lots(long number) {
  static char lots[kWorkers][1 << 20];
  const int source = open("/dev/urandom", O_RDONLY);
  for (int i = 0; i < 2; ++i) REQUIRE(read(source, lots[number], sizeof(lots[0])) > 0);
  close(source);
  nap(0.02);
}

static void healthy(void) { run_workers(serve); }
static void skew(void) { run_workers(score_partition); }
static void lock(void) { run_workers(update_account); }
static void in_syscall(void) { run_workers(draw_lots); }

static void pinned_thread(void) {
  const pthread_t indexer = start_worker(rebuild_index, NULL);
  run_workers(serve);
  pthread_join(indexer, NULL);
}

static void stuck(void) {
  pthread_mutex_lock(&accounts);
  start_worker(close_books, NULL);
  run_workers(serve);
}

static void runqueue(void) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  REQUIRE(sched_setaffinity(0, sizeof(one), &one) == 0);
  run_workers(crunch);
}

int main(int argc, char** argv) {
  static const struct scenario kScenarios[] = {
      {"healthy", healthy},    {"pinned_thread", pinned_thread},
      {"skew", skew},          {"lock", lock},
      {"stuck", stuck},        {"runqueue", runqueue},
      {"syscall", in_syscall}, {},
  };
  return run_scenario(argc, argv, kScenarios);
}
