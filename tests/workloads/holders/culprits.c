// Threads and processes that keep each other waiting in known ways.
#include <arpa/inet.h>
#include <semaphore.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "tests/workloads/workload.h"

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t journal_lock = PTHREAD_MUTEX_INITIALIZER;
static double end_time;
static double slow_seconds = 0.04;
static int computes;

static int goes_on(void) { return wall_seconds() < end_time; }

static void run_for(double seconds) {
  const char* chosen = getenv("RUN_SECONDS");  // NOLINT(concurrency-mt-unsafe)
  end_time = wall_seconds() + (chosen != NULL ? strtod(chosen, NULL) : seconds);
}

FRAME static void slow_call(void) {
  if (computes) {
    spin(slow_seconds);
  } else {
    nap(slow_seconds);
  }
}

FRAME static void look_up(void) {
  pthread_mutex_lock(&cache_lock);
  count_down(2000);
  pthread_mutex_unlock(&cache_lock);
}

FRAME static void refresh_cache(void) {
  pthread_mutex_lock(&cache_lock);
  slow_call();
  pthread_mutex_unlock(&cache_lock);
}

FRAME static void refresh_privately(void) { slow_call(); }

FRAME static void log_and_refresh(void) {
  pthread_mutex_lock(&cache_lock);
  pthread_mutex_lock(&journal_lock);
  pthread_mutex_unlock(&journal_lock);
  pthread_mutex_unlock(&cache_lock);
}

FRAME static void flush_journal(void) {
  pthread_mutex_lock(&journal_lock);
  slow_call();
  pthread_mutex_unlock(&journal_lock);
}

struct role {
  const char* name;
  void (*step)(void);
};

static void* play(void* argument) {
  const struct role* role = argument;
  name_this_thread(role->name);
  while (goes_on()) {
    role->step();
    nap(0.002);
  }
  return NULL;
}

// The decoy takes the lock too, but does its slow call outside it.
static void decoy_step(void) {
  refresh_privately();
  look_up();
}

static void play_beside_workers(struct role first, struct role second) {
  struct role roles[] = {first,
                         second,
                         {"worker-1", look_up},
                         {"worker-2", look_up},
                         {"worker-3", look_up},
                         {"worker-4", look_up},
                         {"worker-5", look_up},
                         {"worker-6", look_up},
                         {"worker-7", look_up},
                         {"worker-8", look_up}};
  enum { COUNT = sizeof(roles) / sizeof(roles[0]) };
  pthread_t threads[COUNT];
  run_for(2);
  for (int i = 0; i < COUNT; ++i) threads[i] = start_worker(play, &roles[i]);
  for (int i = 0; i < COUNT; ++i) pthread_join(threads[i], NULL);
}

static void holder_sleeps(void) {
  play_beside_workers((struct role){"refresher", refresh_cache},
                      (struct role){"decoy", decoy_step});
}

static void holder_sleeps_briefly(void) {
  slow_seconds = 0.005;
  holder_sleeps();
}

static void holder_computes(void) {
  computes = 1;
  holder_sleeps();
}

static void holder_waits(void) {
  play_beside_workers((struct role){"refresher", log_and_refresh},
                      (struct role){"flusher", flush_journal});
}

static void holder_waits_briefly(void) {
  slow_seconds = 0.005;
  holder_waits();
}

static void hold_for_good(void) {
  pthread_mutex_lock(&cache_lock);
  nap(end_time - wall_seconds() + 2);
  _exit(0);
}

static void holder_hangs(void) {
  play_beside_workers((struct role){"refresher", hold_for_good},
                      (struct role){"decoy", refresh_privately});
}

static void exit_soon(void) {
  nap(2.5);
  _exit(0);
}

static void holder_hangs_until_exit(void) {
  play_beside_workers((struct role){"refresher", hold_for_good}, (struct role){"decoy", exit_soon});
}

static sem_t orders;

FRAME static void await_order(void) { sem_wait(&orders); }
FRAME static void place_order(void) { sem_post(&orders); }

static void* take_orders(void* unused) {
  name_this_thread("consumer");
  const double start = offcpu_seconds();
  while (goes_on()) await_order();
  report("consumer_waited", offcpu_seconds() - start);
  return unused;
}

// Waits from far below the threshold for a stack to far above it.
static void hand_off(void) {
  sem_init(&orders, 0, 0);
  run_for(3);
  const pthread_t consumer = start_worker(take_orders, NULL);
  name_this_thread("producer");
  for (int i = 1; goes_on(); ++i) {
    nap(i % 500 == 0 ? 0.1 : i % 10 == 0 ? 0.002 : 0.0001);
    place_order();
  }
  place_order();
  pthread_join(consumer, NULL);
}

FRAME static void run_query(void) { slow_call(); }

FRAME static void serve(int connection) {
  char byte = 0;
  while (read(connection, &byte, 1) == 1) {
    run_query();
    REQUIRE(write(connection, &byte, 1) == 1);
  }
}

FRAME static void ask_server(int connection) {
  char byte = 0;
  REQUIRE(send(connection, &byte, 1, 0) == 1 && recv(connection, &byte, 1, 0) == 1);
}

static void call_server(double think_seconds) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof(address);
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  REQUIRE(listener >= 0);
  REQUIRE(bind(listener, (void*)&address, size) == 0 && listen(listener, 1) == 0);
  REQUIRE(getsockname(listener, (void*)&address, &size) == 0);
  run_for(2);
  if (fork() == 0) {
    prctl(PR_SET_NAME, "server");
    serve(accept(listener, NULL, NULL));
    _exit(0);
  }
  prctl(PR_SET_NAME, "client");
  const int connection = socket(AF_INET, SOCK_STREAM, 0);
  REQUIRE(connection >= 0);
  REQUIRE(connect(connection, (void*)&address, size) == 0);
  while (goes_on()) {
    ask_server(connection);
    if (think_seconds > 0) nap(think_seconds);
  }
  close(connection);
  wait(NULL);
}

static void server_sleeps(void) { call_server(0); }

static void client_thinks(void) {
  slow_seconds = 0;
  call_server(0.05);
}

static void server_computes(void) {
  computes = 1;
  call_server(0);
}

int main(int argc, char** argv) {
  return run_scenario(
      argc, argv,
      (const struct scenario[]){{"holder_sleeps", holder_sleeps},
                                {"holder_sleeps_briefly", holder_sleeps_briefly},
                                {"holder_computes", holder_computes},
                                {"holder_waits", holder_waits},
                                {"holder_waits_briefly", holder_waits_briefly},
                                {"holder_hangs", holder_hangs},
                                {"hand_off", hand_off},
                                {"server_sleeps", server_sleeps},
                                {"client_thinks", client_thinks},
                                {"holder_hangs_until_exit", holder_hangs_until_exit},
                                {"server_computes", server_computes},
                                {0}});
}
