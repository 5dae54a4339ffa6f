/* tools/node/addon/bridge/pool.h: threads for libmg's blocking calls.
 * Invariant: a task never waits for another to end, unless the system refuses a thread. libuv's
 * pool would not do: four long queries would stall every file read, and their own cancels. */
#pragma once
#include <stdbool.h>
#include <sys/queue.h>

struct task {
	STAILQ_ENTRY(task) link;
	void (*run)(struct task *);
};

/* Starts a thread. The last one never exits, so a task is sure to run. */
bool pool_start(void);
/* From any thread. The task is the pool's until it is run. */
void pool_submit(struct task *, void (*run)(struct task *));
