/* supervisor/process/pool.h: workers for those who need them, and spares for those who soon will,
 * so that forking is off a request's path. An owner's template spares them opening the database.
 * The pool knows an owner only as a pointer. It asks what an owner needs, and tells it what its
 * workers do, through the calls below. */
#pragma once
#include <signal.h>

#include "supervisor/base/counters.h"
#include "supervisor/process/worker.h"

struct pool;
struct workers; /* those of one owner */

struct pool_demand {
	int waiting; /* jobs that lack a worker */
	int spares; /* how many more to fork ahead */
	bool keep; /* a worker with no job may stay as a spare */
	bool template; /* one is worth starting */
	uint64_t schema; /* a template is replaced when this has changed */
};

struct pool_calls {
	struct pool_demand (*demand)(void *owner);
	/* Fills in what a new worker is to open, and its limits. */
	void (*describe)(void *owner, struct mg_open *);
	/* Each of these two leaves one job fewer waiting. */
	void (*supply)(struct worker *);
	void (*fail)(void *owner, const struct mg_error *);
	/* Returns false to have the worker killed. */
	bool (*message)(struct worker *, struct mg_message *, struct mg_parcel *);
	/* The worker has been reaped, and is about to be freed. */
	void (*exited)(struct worker *, const siginfo_t *);
	/* The owner has got its first worker, or lost its last. It must last in between. */
	void (*has_workers)(void *owner, bool);
	/* A worker's life, for counting what it uses: it is wanted, which fails if attach() does;
	 * its process is there; it has used CPU time, its fork included; its socket is closed;
	 * it is about to be freed. */
	bool (*attach)(struct worker *, bool spare, struct mg_error *);
	void (*forked)(struct worker *);
	void (*used)(struct worker *, int64_t cpu_ns);
	void (*leaving)(struct worker *);
	void (*detach)(struct worker *);
	/* A template has opened its database, and grows no more. Returns all that it holds. */
	int64_t (*template_ready)(struct worker *, int64_t heap_bytes);
};

struct pool_counts {
	int workers, spares; /* neither includes the templates */
	int templates;
	int64_t template_bytes; /* of those that pool_drop_template() can end */
};

/* Starts the fork server. The lock is the descriptor that every worker inherits. */
struct pool *pool_open(struct event_base *, struct counters *, struct shm_table *, int lock_fd,
    const struct pool_calls *, struct mg_error *);
/* Kills every worker and the fork server, and waits for them. NULL is ignored. */
void pool_close(struct pool *);
struct pool_counts pool_counts(const struct pool *);
/* Ends the least recently used template, unless it was used after then. Returns whether it did. */
bool pool_drop_template(struct pool *, int64_t used_before_ns);

/* Release it with free(), while it has no worker. */
struct workers *workers_new(struct pool *, void *owner);
/* Without templates. */
int workers_count(const struct workers *);
/* Whether it has neither workers nor a template. */
bool workers_gone(const struct workers *);
/* Gives spares to the waiting jobs, and forks what is missing. */
void workers_supply(struct workers *);
void workers_dismiss_spares(struct workers *);
/* The owner's settings have changed: its template ends, and no worker that exists now becomes a
 * spare again. */
void workers_retire(struct workers *);
/* Takes back a worker that has finished a job and may do another. */
void worker_return(struct worker *);
