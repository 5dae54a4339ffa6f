/* supervisor/process/private.h: what the files of this folder share. */
#pragma once
#include "supervisor/base/machine.h"
#include "supervisor/process/forks.h"
#include "supervisor/process/pool.h"

struct pool {
	struct event_base *base;
	struct counters *counters;
	struct shm_table *table;
	const struct pool_calls *calls;
	struct forkserver *forks;
	RB_HEAD(worker_tree, worker) processes; /* those that have been forked, by id */
	struct pool_counts counts;
	TAILQ_HEAD(, workers) with_spares; /* the owner that got one last comes last */
	TAILQ_HEAD(, template) templates; /* least recently used first */
	LIST_HEAD(, template) groups; /* those that have, or had, a process */
	uint64_t census; /* counts the looks at mgd's children */
	int most_templates, most_spares;
	int extra_blocks; /* that templates keep beyond their own; at most one for each spare */
	struct event strays;
	int stray_sweeps;
};

struct workers {
	struct pool *pool;
	void *owner;
	struct worker_list spares; /* ready for a job, next one first */
	struct template *template;
	int64_t template_due_ns; /* none is started before then */
	int count, template_count, spare_count, forking;
	uint32_t settings_version;
	TAILQ_ENTRY(workers) link;
};

/* pool.c */
enum worker_purpose {
	WORKER_FOR_JOB,
	WORKER_FOR_SPARE,
	WORKER_FOR_TEMPLATE
};
/* A worker that has yet to be forked. */
struct worker *pool_add(struct workers *, enum worker_purpose, struct mg_error *);
/* The cost is the CPU time of the fork. */
void pool_forked(struct worker *, int64_t cost_ns);
void pool_fork_failed(struct worker *, int cause);
/* It is no longer a spare, if it was one. */
void pool_withdraw(struct worker *);
/* Frees it. */
void pool_forget(struct worker *);
bool pool_knows(struct pool *, pid_t);

/* strays.c */
void strays_init(struct pool *);
/* There is a template, whose group needs watching. */
void strays_watch(struct pool *);
/* There may be children that no struct worker knows of. They need reaping. */
void pool_expect_strays(struct pool *);

/* worker.c. Preparing makes the socket and block to fork with, and returns the worker's end of the
 * socket, or -1 with errno set. */
struct worker *worker_new(struct workers *);
int worker_prepare(struct worker *);
void worker_unprepare(struct worker *, bool unmapped);
void worker_forked(struct worker *, pid_t, int pidfd);
/* Tells it what to open, and its limits. */
void worker_send_open(struct worker *);
/* What a child has used so far; 0 if it cannot be told. */
int64_t process_cpu_ns(pid_t);

/* template.c */
void templates_init(struct pool *, const struct machine *);
/* Has the worker forked by its owner's template, which is started if it is wanted. Answered as by
 * forkserver_fork(). Returns false if there is no template. */
bool template_fork(struct worker *, const struct pool_demand *);
bool template_busy(const struct template *);
/* It ends once it has answered what it was asked. NULL is ignored. */
void template_retire(struct template *);
/* Its socket is being closed. */
void template_lost(struct template *);
/* Returns false to have it killed. */
bool template_message(struct worker *, struct mg_message *, struct mg_parcel *);
/* NULL with errno set. */
struct shared_block *template_take_block(struct template *);
void template_return_block(struct template *, struct shared_block *);
/* Gives up the blocks that only a busy owner needs. NULL is ignored. */
void template_trim_blocks(struct template *);
/* The present census has found this live child, which nobody has reported. */
void template_count_stray(struct pool *, pid_t);
/* These are for a template's process, and for its workers. */
void template_forked(struct worker *, int64_t cost_ns);
void template_before_reaping(const struct worker *);
void template_kill_group(const struct worker *);
void template_forget(struct worker *);

/* forkserver.c: the small process that forks templates and other workers, kept running. Its
 * program is held open, so a restart uses the same one even after an upgrade. */
struct forkserver *forkserver_start(struct pool *, int lock_fd, struct mg_error *);
/* Kills it and waits for it. Forks that it had not answered are never answered. */
void forkserver_stop(struct forkserver *);
/* Answered from the loop, by pool_forked() or pool_fork_failed(). A fork that a dying fork server
 * lost is tried again. */
void forkserver_fork(struct forkserver *, struct worker *);
bool forkserver_busy(const struct forkserver *);
pid_t forkserver_pid(const struct forkserver *);
