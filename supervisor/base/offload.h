/* supervisor/base/offload.h: a thread for work that would block the loop. Tasks run in order,
 * except that those of different payers take turns. */
#pragma once
#include <bsd/sys/queue.h>
#include <event2/event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define OFFLOAD_MOST_THREADS 32

struct offload;

/* Embed one in the state that the work needs. Submitting it cannot fail. */
struct task {
	void (*work)(struct task *); /* on the thread */
	void (*done)(struct task *); /* then on the loop; if NULL, work() may free the task */
	bool charged; /* to whoever the loop is working for; it needs a done() */

	/* offload.c's own. */
	void *payer;
	int64_t cpu_ns;
	uint64_t round;
	STAILQ_ENTRY(task) link;
};

/* Called on the loop: as a charged task is submitted, and before its done(). */
struct offload_payers {
	void *(*take)(struct offload_payers *);
	void (*charge)(struct offload_payers *, void *payer, int64_t cpu_ns);
};

void offload_set_payers(struct offload_payers *);
/* What the calling thread has used. */
int64_t thread_cpu_ns(void);

/* A background thread runs at a lower priority. The name is borrowed. NULL with errno set. */
struct offload *offload_new(struct event_base *, const char *name, int niceness);
/* From now on its tasks only begin in order: a task that finds every thread busy gets a new one. */
void offload_widen(struct offload *);
void offload_submit(struct offload *, struct task *);
/* Finishes every task, done() included, then ends the thread. */
void offload_free(struct offload *);
/* Closes a descriptor on the thread: freeing a large unlinked file takes milliseconds. */
void offload_close(struct offload *, int fd);
