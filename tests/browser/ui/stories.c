// The troubles through which the web UI is driven. Each runs until it is ended.
#include <signal.h>
#include <stdint.h>

#include "tests/workloads/workload.h"

static void name_by_number(const char* prefix, void* number) {
  char name[16];
  snprintf(name, sizeof name, "%s-%d", prefix, (int)(intptr_t)number);
  name_this_thread(name);
}

static void run_pool(void* (*work)(void*), intptr_t count) {
  for (intptr_t number = 0; number < count; ++number) start_worker(work, (void*)number);
  for (;;) pause();
}

// A job whose eight writers queue for one lock.
static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;

FRAME static void append_to_ledger(void) {
  pthread_mutex_lock(&ledger_lock);
  spin(0.001);
  nap(0.009);
  pthread_mutex_unlock(&ledger_lock);
}

FRAME static void* write_entries(void* number) {
  name_by_number("writer", number);
  for (;; nap(0.001)) append_to_ledger();
}

static void slow_job(void) {
  name_this_thread("ledger");
  run_pool(write_entries, 8);
}

// One of 200 threads never rests, and one has a name that is markup and a terminal escape.
FRAME static void reduce_hot_key(void) { spin(0.01); }

FRAME static void* run_task(void* number) {
  name_by_number("task", number);
  if ((intptr_t)number == 5) name_this_thread("<img src=x>\033[2J");
  for (;;) {
    if ((intptr_t)number == 137) {
      reduce_hot_key();
    } else {
      pause();
    }
  }
}

static void pinned(void) {
  name_this_thread("stream");
  run_pool(run_task, 200);
}

// On SIGUSR1 a release comes: it drops one function, and makes another six times as slow.
static volatile sig_atomic_t released;

static void release(int number) { released = number; }

FRAME static void parse_request(void) { spin(0.003); }
FRAME static void check_legacy_cache(void) { spin(0.006); }
FRAME static void encode_reply(void) { spin(released ? 0.018 : 0.003); }

FRAME static void handle_request(void) {
  parse_request();
  if (!released) check_legacy_cache();
  encode_reply();
}

static void server(void) {
  name_this_thread("checkout");
  signal(SIGUSR1, release);
  int served[2] = {0, 0};
  for (double next = wall_seconds();; next += 0.04) {
    const double early = next - wall_seconds();
    if (early > 0) nap(early);
    const int is_new = released != 0;
    handle_request();
    if (++served[is_new] == 40) dprintf(1, "40 served by the %s release\n", is_new ? "new" : "old");
  }
}

// Far down their stacks, four threads queue for one lock and three for another.
static pthread_mutex_t bank_locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};

INLINED void take_turn(pthread_mutex_t* lock) {
  pthread_mutex_lock(lock);
  nap(0.02);
  pthread_mutex_unlock(lock);
}

FRAME static void move_money(void) { take_turn(&bank_locks[0]); }
FRAME static void write_audit_log(void) { take_turn(&bank_locks[1]); }

FRAME static void pass_through_layers(int layers, void (*work)(void)) {
  if (layers > 0) pass_through_layers(layers - 1, work);
  if (layers == 0) work();
}

FRAME static void* serve_customers(void* number) {
  name_by_number("teller", number);
  for (;; nap(0.001)) pass_through_layers(40, (intptr_t)number < 4 ? move_money : write_audit_log);
}

static void two_locks(void) {
  name_this_thread("bank");
  run_pool(serve_customers, 7);
}

// One thread has nothing to do, and one has filled a pipe that nobody reads.
FRAME static void* ship_logs(void* unused) {
  static char lines[4096];
  int ends[2];
  name_this_thread("shipper");
  REQUIRE(pipe(ends) == 0);
  while (write(ends[1], lines, sizeof lines) > 0) continue;
  return unused;
}

static void full_pipe(void) {
  name_this_thread("logger");
  run_pool(ship_logs, 1);
}

// Two threads take a lock briefly all the time. On SIGUSR1, a third holds it once for 300 ms.
static pthread_mutex_t index_lock = PTHREAD_MUTEX_INITIALIZER;

FRAME static void search_index(void) {
  pthread_mutex_lock(&index_lock);
  nap(0.0005);
  pthread_mutex_unlock(&index_lock);
}

FRAME static void rebuild_index(void) {
  pthread_mutex_lock(&index_lock);
  report("rebuilding_at", read_clock(CLOCK_REALTIME));
  nap(0.3);
  pthread_mutex_unlock(&index_lock);
}

FRAME static void* answer_searches(void* number) {
  name_by_number("searcher", number);
  for (;; nap(0.005)) search_index();
}

static void hiccup(void) {
  name_this_thread("catalog");
  signal(SIGUSR1, release);
  for (intptr_t number = 0; number < 2; ++number) start_worker(answer_searches, (void*)number);
  for (;; released = 0) {
    while (!released) nap(0.05);
    rebuild_index();
  }
}

// A tenth of a core, however busy the machine is. The two differ only in name.
static void tick_as(const char* name) {
  name_this_thread(name);
  const double start = wall_seconds();
  for (;; nap(0.02)) spin(0.1 * (wall_seconds() - start) - cpu_seconds());
}

static void ticker(void) { tick_as("ticker"); }
static void tocker(void) { tick_as("tocker"); }

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      (const struct scenario[]){{"slow-job", slow_job},
                                                {"pinned", pinned},
                                                {"server", server},
                                                {"two-locks", two_locks},
                                                {"full-pipe", full_pipe},
                                                {"hiccup", hiccup},
                                                {"ticker", ticker},
                                                {"tocker", tocker},
                                                {}});
}
