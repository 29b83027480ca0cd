// stalls lock|socket|steady SECONDS AT: brief waits for that long, and one of 300 ms after AT
// seconds. In `steady`, every wait is that long.
#include <sys/socket.h>
#include <sys/wait.h>

#include "tests/workloads/workload.h"

static const double kStallSeconds = 0.3;
static pthread_mutex_t prices = PTHREAD_MUTEX_INITIALIZER;
static double end_at;
static double stall_at;
static int is_steady;

static int is_due(void) {
  if (is_steady) return 1;
  if (wall_seconds() < stall_at) return 0;
  stall_at = end_at + 1000;
  report("stall_unix_seconds", read_clock(CLOCK_REALTIME));
  return 1;
}

FRAME static void fetch_slowly(void) { nap(kStallSeconds); }

FRAME static void take_order(void) {
  pthread_mutex_lock(&prices);
  count_down(20000);
  pthread_mutex_unlock(&prices);
}

static void* serve(void* name) {
  name_this_thread(name);
  for (; wall_seconds() < end_at; nap(0.005)) take_order();
  return NULL;
}

FRAME static void reload_prices(void) {
  pthread_mutex_lock(&prices);
  if (is_due()) fetch_slowly();
  pthread_mutex_unlock(&prices);
}

// The same slow thing all the time, without the lock.
static void* warm_cache(void* unused) {
  name_this_thread("decoy");
  while (wall_seconds() < end_at) fetch_slowly();
  return unused;
}

static void* reload(void* unused) {
  name_this_thread("reloader");
  for (; wall_seconds() < end_at; nap(0.1)) reload_prices();
  return unused;
}

static void share_a_lock(void) {
  const pthread_t threads[] = {start_worker(serve, "worker-1"), start_worker(serve, "worker-2"),
                               start_worker(reload, NULL), start_worker(warm_cache, NULL)};
  for (size_t i = 0; i < sizeof threads / sizeof *threads; ++i) pthread_join(threads[i], NULL);
}

FRAME static void rebuild_index(void) { fetch_slowly(); }

FRAME static void answer(int socket) {
  for (char byte; read(socket, &byte, 1) == 1;) {
    is_due() ? rebuild_index() : nap(0.001);
    REQUIRE(write(socket, &byte, 1) == 1);
  }
}

FRAME static void ask_for_stock(int socket) {
  char byte = 0;
  REQUIRE(write(socket, &byte, 1) == 1 && read(socket, &byte, 1) == 1);
}

static void call_a_server(void) {
  int ends[2];
  REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  if (fork() == 0) {
    name_this_thread("stock");
    close(ends[0]);
    answer(ends[1]);
    _exit(0);
  }
  for (; wall_seconds() < end_at; nap(is_steady ? 1.2 : 0.005)) ask_for_stock(ends[0]);
  close(ends[0]);
  wait(NULL);
}

int main(int argc, char** argv) {
  REQUIRE(argc == 4);
  end_at = wall_seconds() + atof(argv[2]);
  stall_at = wall_seconds() + atof(argv[3]);
  is_steady = strcmp(argv[1], "steady") == 0;
  strcmp(argv[1], "lock") == 0 ? share_a_lock() : call_a_server();
  return 0;
}
