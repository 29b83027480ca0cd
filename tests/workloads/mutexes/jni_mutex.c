// The native method of Locks.java.
#include <pthread.h>

static pthread_mutex_t native_mutex = PTHREAD_MUTEX_INITIALIZER;

void Java_Locks_lockNativeMutex(void) { pthread_mutex_lock(&native_mutex); }
