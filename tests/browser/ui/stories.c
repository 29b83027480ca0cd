// The three troubles through which the web UI is driven. Each runs until it is ended.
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

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      (const struct scenario[]){
                          {"slow-job", slow_job}, {"pinned", pinned}, {"server", server}, {}});
}
