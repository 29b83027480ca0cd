// Threads that wait for mutexes. Usage: locks contended|deadlocked SECONDS
#include <sys/syscall.h>

#include "tests/workloads/workload.h"

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
  long entries[100];
  pthread_mutex_t lock;
} cache = {.entries = {1}, .lock = PTHREAD_MUTEX_INITIALIZER};
static pthread_mutex_t* on_heap;

INLINED void hold(pthread_mutex_t* mutex) {
  pthread_mutex_lock(mutex);
  nap(0.002);
  pthread_mutex_unlock(mutex);
}

FRAME static void in_table(void) { hold(&table_lock); }
FRAME static void in_cache(void) { hold(&cache.lock); }
FRAME static void in_heap(void) { hold(on_heap); }

static void* work(void* unused) {
  name_this_thread("worker");
  void (*const steps[])(void) = {in_table, in_cache, in_heap};
  for (unsigned seed = (unsigned)gettid();;) steps[rand_r(&seed) % 3]();
  return unused;
}

static void contend(void) {
  on_heap = calloc(1, sizeof(*on_heap));
  for (int i = 0; i < 9; ++i) start_worker(work, NULL);
}

static pthread_mutex_t accounts, audit, orders, own, patient, impatient, forgotten;
static pthread_barrier_t all_hold;

struct role {
  const char* name;
  pthread_mutex_t* holds;
  pthread_mutex_t* wants;
};

FRAME static void take_second(pthread_mutex_t* mutex) {
  if (mutex != &impatient) pthread_mutex_lock(mutex);
  pthread_mutex_timedlock(mutex, &(struct timespec){.tv_sec = time(NULL) + 3600});
}

static void* play(void* argument) {
  const struct role* role = argument;
  name_this_thread(role->name);
  if (role->holds != NULL) pthread_mutex_lock(role->holds);
  pthread_barrier_wait(&all_hold);
  if (role->wants != NULL) take_second(role->wants);
  for (;;) pause();
  return NULL;
}

// Its futex is no mutex, though its own tid is where a mutex would have the owner's.
static void* wait_on_lookalike(void* unused) {
  name_this_thread("lookalike");
  int words[10] = {2, 0, gettid(), 1, 0x7777};
  for (;;) syscall(SYS_futex, words, /* FUTEX_WAIT_PRIVATE */ 128, 2, NULL);
  return unused;
}

static void make_mutex(pthread_mutex_t* mutex, int type, int robustness) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_settype(&attributes, type);
  pthread_mutexattr_setrobust(&attributes, robustness);
  REQUIRE(pthread_mutex_init(mutex, &attributes) == 0);
}

// Those that are left as they are have the default type, of which musl keeps no owner.
static void deadlock(void) {
  static struct role roles[] = {
      {"ring-a", &accounts, &audit},     {"ring-b", &audit, &orders},
      {"ring-c", &orders, &accounts},    {"victim-1", NULL, &accounts},
      {"victim-2", NULL, &orders},       {"selfish", &own, &own},
      {"timed-a", &patient, &impatient}, {"timed-b", &impatient, &patient},
      {"sleeper", &forgotten, NULL},     {"behind-sleeper", NULL, &forgotten}};
  const unsigned count = sizeof(roles) / sizeof(roles[0]);
  make_mutex(&accounts, PTHREAD_MUTEX_RECURSIVE, PTHREAD_MUTEX_STALLED);
  make_mutex(&audit, PTHREAD_MUTEX_ERRORCHECK, PTHREAD_MUTEX_STALLED);
  make_mutex(&orders, PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST);
  pthread_barrier_init(&all_hold, NULL, count + 1);
  for (unsigned i = 0; i < count; ++i) start_worker(play, &roles[i]);
  start_worker(wait_on_lookalike, NULL);
  pthread_barrier_wait(&all_hold);
}

int main(int argc, char** argv) {
  REQUIRE(argc == 3);
  strcmp(argv[1], "contended") == 0 ? contend() : deadlock();
  dprintf(1, "ready\n");
  nap(strtod(argv[2], NULL));
}
