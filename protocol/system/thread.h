/* protocol/system/thread.h: starting threads. */
#pragma once
#include <pthread.h>
#include <stdint.h>

/* For a library: the thread takes none of the host's signals. With nowhere to put its id, it is
 * detached. Returns 0, or the number of the error. */
int mg_thread_start(pthread_t *, void *(*run)(void *), void *arg);
/* Calls work() on up to that many threads at once, and waits for them all. This thread is one of
 * them, so the work gets done even if no other can be started. */
void mg_threads_work(int64_t count, void *(*work)(void *), void *arg);
