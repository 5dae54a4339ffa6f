/* supervisor/process/forks.h: the workers that wait to be forked by one process, which is the fork
 * server or a template. It is asked with SPAWN, and answers in order. */
#pragma once
#include "supervisor/process/worker.h"

TAILQ_HEAD(worker_list, worker);

struct forks {
	struct worker_list unsent, sent;
	int unsent_count, sent_count;
	struct event pump; /* there is something to send */
	struct event silence; /* an answer is overdue */
	/* The CPU time that one fork has lately cost that process. */
	int64_t cost_ns, sampled_ns;
	int sampled_forks;
};

void forks_init(struct forks *, struct event_base *, event_callback_fn on_pump,
    event_callback_fn on_silence, void *arg);
void forks_add(struct forks *, struct worker *);
/* Sends as many requests as the socket surely holds. */
void forks_send(struct forks *, int socket);
/* Takes the answer to the oldest request, which the process with that id has sent. */
void forks_answer(struct forks *, const struct mg_spawned *, pid_t sender);
/* No answer will come, so all requests count as unsent again. */
void forks_recall(struct forks *);
/* Takes out the oldest unsent one; NULL if there is none. */
struct worker *forks_take(struct forks *);

static inline int
forks_count(const struct forks *forks)
{
	return forks->unsent_count + forks->sent_count;
}

/* Whether one more fork would hold up those that jobs are waiting for. */
bool forks_busy(const struct forks *);
