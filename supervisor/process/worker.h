/* supervisor/process/worker.h: one worker process, from its fork to its reaping.
 * Ownership: a worker is freed only when its exit is seen on the loop (or its fork failed), never
 * from within one of these calls. Until then it keeps its block. */
#pragma once
#include <bsd/sys/tree.h>

#include "protocol/ipc/message.h"
#include "supervisor/base/timer.h"
#include "supervisor/process/shm_table.h"

enum worker_state {
	WORKER_FORKING,
	WORKER_SPARE,
	WORKER_TAKEN,
	WORKER_LEAVING, /* its socket is closed, and its exit awaited */
};

struct worker {
	/* For its user to read. */
	void *owner;
	pid_t pid;
	struct shared_block *shared;
	bool paused;
	bool is_template; /* it takes no job, and has no block once it is ready */

	/* For its user to set: its job, what keeps it between jobs, and how many it has had. */
	void *job, *keeper;
	int64_t jobs;
	bool talkative; /* more messages may follow the one that it has just sent */
	struct meter *meter;
	struct mg_space_claim claim;
	struct heap *heap;
	struct feed *feed;

	/* This folder's own. */
	struct workers *group;
	struct template *template; /* the one that it is, or that forks it; or NULL */
	enum worker_state state;
	TAILQ_ENTRY(worker) link; /* a queue of forks, or the spares */
	RB_ENTRY(worker) by_pid;
	int socket, pidfd;
	struct event watch; /* the socket, then the pidfd */
	struct event grace;
	uint32_t settings_version;
	int64_t cpu_ns;
};

/* A worker that cannot be reached is killed, and its exit reports that. */
void worker_send(struct worker *, const struct mg_message *, const struct mg_parcel *);
/* The same, but it fails with errno set, and kills nothing. */
bool worker_try_send(struct worker *, const struct mg_message *, const struct mg_parcel *);
/* Whether it is neither leaving nor retired, and so may be given more jobs. */
bool worker_may_stay(const struct worker *);
/* One more block for it, or NULL. It goes back once the worker has been reaped. */
struct shared_block *worker_take_block(struct worker *);
void worker_return_block(struct worker *, struct shared_block *);
/* Between jobs: tells the worker if its owner's settings have changed. */
void worker_update_limits(struct worker *);
/* Kills it unless this is called off within the time. */
void worker_kill_after(struct worker *, int64_t grace_ms);
void worker_call_off_kill(struct worker *);
/* Closes its socket, at which it exits. */
void worker_dismiss(struct worker *);
void worker_kill(struct worker *);
/* All of one owner's that have been forked. */
void workers_kill(struct workers *);
/* SIGSTOP and SIGCONT, which also reach a worker that never comes to its next check. */
void worker_pause(struct worker *, bool paused);
/* Whether it has a core or waits for one. */
bool worker_is_runnable(const struct worker *);
/* Reports the CPU time that it has used since the last call, and returns it. */
int64_t worker_charge_cpu(struct worker *);
