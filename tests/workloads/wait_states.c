// wait_states STATE makes a thread called "waiter" wait in that way, below `wait_here`. It reports
// that function's time off the CPU, and how long the thread lived.
#include <arpa/inet.h>
#include <linux/magic.h>
#include <poll.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/vfs.h>

#include "tests/workloads/workload.h"

enum { kRounds = 20 };
static const double kWaitSeconds = 0.03;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t round_start;
static atomic_bool round_over;
static int ends[2];  // The waiter reads from the first.

FRAME void wait_here(void (*wait)(void)) {
  const double start = offcpu_seconds();
  wait();
  report("offcpu", offcpu_seconds() - start);
}

static void* run_waiter(void* wait) {
  const double start = wall_seconds();
  name_this_thread("waiter");
  for (int round = 0; round < kRounds; ++round) {
    pthread_barrier_wait(&round_start);
    wait_here((void (*)(void))wait);
    round_over = 1;
    pthread_barrier_wait(&round_start);
  }
  report("wall", wall_seconds() - start);
  return NULL;
}

static void nothing(void) {}

// In each round this thread calls `prepare`, lets the waiter start, and calls `release`.
static void run_rounds(void (*prepare)(void), void (*wait)(void), void (*release)(void)) {
  pthread_barrier_init(&round_start, NULL, 2);
  const pthread_t waiter = start_worker(run_waiter, (void*)wait);
  for (int round = 0; round < kRounds; ++round) {
    round_over = 0;
    prepare();
    pthread_barrier_wait(&round_start);
    release();
    pthread_barrier_wait(&round_start);
  }
  pthread_join(waiter, NULL);
}

static void sleep_a_while(void) { nap(kWaitSeconds); }

static void take_mutex(void) { pthread_mutex_lock(&mutex); }

static void pass_mutex(void) {
  pthread_mutex_lock(&mutex);
  pthread_mutex_unlock(&mutex);
}

static void unlock_later(void) {
  sleep_a_while();
  pthread_mutex_unlock(&mutex);
}

static void await_condition(void) {
  pthread_mutex_lock(&mutex);
  pthread_cond_wait(&condition, &mutex);
  pthread_mutex_unlock(&mutex);
}

static void signal_later(void) {
  sleep_a_while();
  for (; !round_over; nap(0.001)) pthread_cond_signal(&condition);
}

// Pipes and sockets are read with the same system call, so it cannot tell them apart.
static void read_byte(void) {
  char byte;
  REQUIRE(read(ends[0], &byte, 1) == 1);
}

static void write_later(void) {
  sleep_a_while();
  REQUIRE(write(ends[1], "x", 1) == 1);
}

static void poll_a_while(void) {
  poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, (int)(kWaitSeconds * 1000));
}

static void write_through(void) {
  static char block[1 << 16];
  for (const double start = wall_seconds(); wall_seconds() - start < kWaitSeconds;) {
    REQUIRE(pwrite(ends[0], block, sizeof(block), 0) > 0 && fdatasync(ends[0]) == 0);
  }
}

static void compete(void) { spin(kWaitSeconds); }

static void on_lock(void) { run_rounds(take_mutex, pass_mutex, unlock_later); }
static void on_idle(void) { run_rounds(nothing, await_condition, signal_later); }
static void on_sleep(void) { run_rounds(nothing, sleep_a_while, nothing); }

static void on_pipe(void) {
  REQUIRE(pipe(ends) == 0);
  run_rounds(nothing, read_byte, write_later);
}

static void on_poll(void) {
  REQUIRE(pipe(ends) == 0);
  run_rounds(nothing, poll_a_while, nothing);
}

static void on_network(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  struct sockaddr* generic = (struct sockaddr*)&address;
  socklen_t length = sizeof(address);
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  REQUIRE(listener >= 0 && bind(listener, generic, length) == 0 && listen(listener, 1) == 0);
  REQUIRE(getsockname(listener, generic, &length) == 0);
  ends[1] = socket(AF_INET, SOCK_STREAM, 0);
  REQUIRE(ends[1] >= 0 && connect(ends[1], generic, length) == 0);
  ends[0] = accept(listener, NULL, NULL);
  run_rounds(nothing, read_byte, write_later);
}

static void on_disk(void) {
  struct statfs here;
  char local[] = "written-XXXXXX";
  char lasting[] = "/var/tmp/written-XXXXXX";
  char* path = statfs(".", &here) == 0 && here.f_type == TMPFS_MAGIC ? lasting : local;
  ends[0] = mkstemp(path);
  REQUIRE(ends[0] >= 0 && unlink(path) == 0);
  run_rounds(nothing, write_through, nothing);
}

static void on_runqueue(void) {
  cpu_set_t one_cpu;
  CPU_ZERO(&one_cpu);
  CPU_SET(sched_getcpu(), &one_cpu);
  REQUIRE(sched_setaffinity(0, sizeof(one_cpu), &one_cpu) == 0);
  run_rounds(nothing, compete, compete);
}

int main(int argc, char** argv) {
  static const struct scenario kScenarios[] = {
      {"lock", on_lock}, {"idle", on_idle},         {"sleep", on_sleep},
      {"pipe", on_pipe}, {"network", on_network},   {"poll", on_poll},
      {"disk", on_disk}, {"runqueue", on_runqueue}, {NULL, NULL},
  };
  return run_scenario(argc, argv, kScenarios);
}
