/* supervisor/process/worker.h: one worker process, from its fork to its reaping.
 * Ownership: a worker is freed only when its exit is seen on the loop (or its fork failed), never
 * from within one of these calls. Until then it keeps its block, its tenant and any write turn. */
#pragma once
#include "supervisor/base/timer.h"
#include "supervisor/engine/tenant/tenant.h"
#include "supervisor/process/shm_table.h"

enum worker_state {
	WORKER_FORKING,
	WORKER_SPARE, /* on its tenant's list of spares */
	WORKER_TAKEN, /* by a query or a session */
	WORKER_LEAVING, /* its socket is closed, and its exit awaited */
};

struct worker {
	struct tenant *tenant;
	enum worker_state state;
	TAILQ_ENTRY(worker) link; /* the fork server's queues, or the spares */
	LIST_ENTRY(worker) all;
	pid_t pid;
	int socket, pidfd;
	struct shared_block *shared;
	struct event watch; /* the socket, then the pidfd */
	struct event grace;
	uint32_t era;
	int64_t jobs, cpu_ns;
	bool paused;

	struct query *query;
	struct session *session;
};

struct worker *worker_new(struct tenant *);
/* For the fork server: the socket and block to fork with, and then the result. Preparing returns
 * the worker's end of the socket, or -1 with errno set. */
int worker_prepare(struct worker *);
void worker_unprepare(struct worker *, bool unmapped);
void worker_forked(struct worker *, pid_t, int pidfd);
void worker_free(struct worker *);

/* A worker that cannot be reached is killed, and its exit reports that. */
void worker_send(struct worker *, const struct mg_message *, const struct mg_parcel *);
/* Between a session's jobs: tells the worker if its tenant's settings have changed. */
void worker_update_limits(struct worker *);
/* Kills it unless this is called off within the time. */
void worker_kill_after(struct worker *, int64_t grace_ms);
void worker_reprieve(struct worker *);
/* Closes its socket, at which it exits. */
void worker_dismiss(struct worker *);
void worker_kill(struct worker *);
/* SIGSTOP and SIGCONT, which also reach a worker that never comes to its next check. */
void worker_pause(struct worker *, bool paused);
/* Adds the CPU time that it has used since the last call to its tenant's, and returns it. */
int64_t worker_charge_cpu(struct worker *);
