/* supervisor/process/forkserver.h: the small process that forks workers, kept running. */
#pragma once
#include "supervisor/process/worker.h"

struct forkserver;

/* The program is held open, so a restart uses the same one even after an upgrade. The lock is the
 * descriptor that every worker inherits. */
struct forkserver *forkserver_start(struct server *, int lock_fd, struct mg_error *);
/* Kills it and waits for it. Forks that it had not answered are never answered. */
void forkserver_stop(struct forkserver *);
/* Answered from the loop, by pool_forked() or pool_fork_failed(). A fork that a dying fork server
 * lost is tried again. */
void forkserver_fork(struct forkserver *, struct worker *);
/* Whether one more fork would hold up those that queries are waiting for. */
bool forkserver_busy(const struct forkserver *);
pid_t forkserver_pid(const struct forkserver *);
