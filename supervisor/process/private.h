/* supervisor/process/private.h: what the files of this folder share. */
#pragma once
#include "supervisor/process/pool.h"

TAILQ_HEAD(worker_list, worker);

struct pool {
	struct event_base *base;
	struct counters *counters;
	struct shm_table *table;
	const struct pool_calls *calls;
	struct forkserver *forks;
	LIST_HEAD(, worker) workers;
	struct pool_counts counts;
	TAILQ_HEAD(, workers) with_spares; /* the owner that got one last comes last */
	struct event strays;
	int stray_sweeps;
};

struct workers {
	struct pool *pool;
	void *owner;
	struct worker_list spares; /* ready for a job, next one first */
	struct worker *anchor;
	int count, spare_count, forking;
	uint32_t settings_version;
	TAILQ_ENTRY(workers) link;
};

/* pool.c */
void pool_forked(struct worker *);
void pool_fork_failed(struct worker *, int cause);
/* It is no longer a spare, if it was one. */
void pool_withdraw(struct worker *);
/* Frees it. */
void pool_forget(struct worker *);
/* There may be children that no struct worker knows of. They need reaping. */
void pool_expect_strays(struct pool *);

/* worker.c. Preparing makes the socket and block to fork with, and returns the worker's end of the
 * socket, or -1 with errno set. */
struct worker *worker_new(struct workers *);
int worker_prepare(struct worker *);
void worker_unprepare(struct worker *, bool unmapped);
void worker_forked(struct worker *, pid_t, int pidfd);
/* What a child has used so far; 0 if it cannot be told. */
int64_t process_cpu_ns(pid_t);

/* forkserver.c: the small process that forks workers, kept running. Its program is held open, so a
 * restart uses the same one even after an upgrade. */
struct forkserver *forkserver_start(struct pool *, int lock_fd, struct mg_error *);
/* Kills it and waits for it. Forks that it had not answered are never answered. */
void forkserver_stop(struct forkserver *);
/* Answered from the loop, by pool_forked() or pool_fork_failed(). A fork that a dying fork server
 * lost is tried again. */
void forkserver_fork(struct forkserver *, struct worker *);
/* Whether one more fork would hold up those that jobs are waiting for. */
bool forkserver_busy(const struct forkserver *);
/* The CPU time that one fork has lately cost it. */
int64_t forkserver_cost_ns(const struct forkserver *);
pid_t forkserver_pid(const struct forkserver *);
