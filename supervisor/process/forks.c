#include "supervisor/process/forks.h"

#include <errno.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "supervisor/process/private.h"

#define MAX_SENT 32 /* what a socket's buffer surely holds */
#define SILENCE_MS 5000
#define COST_SAMPLE 16 /* forks */

void
forks_init(struct forks *forks, struct event_base *base, event_callback_fn on_pump,
    event_callback_fn on_silence, void *arg)
{
	*forks = (struct forks){ .unsent = TAILQ_HEAD_INITIALIZER(forks->unsent),
		.sent = TAILQ_HEAD_INITIALIZER(forks->sent) };
	evtimer_assign(&forks->pump, base, on_pump, arg);
	evtimer_assign(&forks->silence, base, on_silence, arg);
}

void
forks_add(struct forks *forks, struct worker *worker)
{
	TAILQ_INSERT_TAIL(&forks->unsent, worker, link);
	forks->unsent_count++;
	if (!evtimer_pending(&forks->pump, NULL))
		event_active(&forks->pump, EV_TIMEOUT, 0);
}

struct worker *
forks_take(struct forks *forks)
{
	struct worker *worker = TAILQ_FIRST(&forks->unsent);

	if (worker != NULL) {
		TAILQ_REMOVE(&forks->unsent, worker, link);
		forks->unsent_count--;
	}
	return worker;
}

/* Returns an errno value. */
static int
send_request(int socket, struct worker *worker)
{
	static const struct mg_message request = { .type = MG_MSG_SPAWN };
	struct mg_parcel parcel = { .nfds = 2 };
	int failure = 0;

	if ((parcel.fds[0] = worker_prepare(worker)) == -1)
		return errno;
	parcel.fds[1] = worker->shared->fd;
	/* If it has died, its socket will say so, and this request is sent again with the rest. */
	if (!mg_message_send(socket, &request, &parcel, MSG_DONTWAIT) && errno != EPIPE &&
	    errno != ECONNRESET)
		failure = errno;
	close(parcel.fds[0]);
	return failure;
}

void
forks_send(struct forks *forks, int socket)
{
	struct worker *worker;

	while (forks->sent_count < MAX_SENT && (worker = forks_take(forks)) != NULL) {
		int failure = send_request(socket, worker);

		if (failure != 0) {
			pool_fork_failed(worker, failure);
			continue;
		}
		TAILQ_INSERT_TAIL(&forks->sent, worker, link);
		forks->sent_count++;
		timer_ensure_ms(&forks->silence, SILENCE_MS);
	}
}

static void
sample_cost(struct forks *forks, pid_t sender)
{
	int64_t used_ns;

	if (forks->sampled_forks++ % COST_SAMPLE != 0)
		return;
	used_ns = process_cpu_ns(sender);
	if (forks->sampled_forks > 1 && used_ns > forks->sampled_ns)
		forks->cost_ns = (used_ns - forks->sampled_ns) / COST_SAMPLE;
	forks->sampled_ns = used_ns;
	forks->sampled_forks = 1;
}

void
forks_answer(struct forks *forks, const struct mg_spawned *spawned, pid_t sender)
{
	struct worker *worker = TAILQ_FIRST(&forks->sent);
	int cause = spawned->error, pidfd;

	sample_cost(forks, sender);
	TAILQ_REMOVE(&forks->sent, worker, link);
	if (--forks->sent_count > 0)
		timer_after_ms(&forks->silence, SILENCE_MS);
	else
		event_del(&forks->silence);
	if (forks->unsent_count > 0)
		event_active(&forks->pump, EV_TIMEOUT, 0);
	/* It is mgd's own child, so the id cannot be another's before mgd has reaped it. */
	if (cause == 0 && (pidfd = pidfd_open(spawned->pid, 0)) != -1) {
		worker_forked(worker, spawned->pid, pidfd);
		pool_forked(worker, forks->cost_ns);
		return;
	}
	if (cause == 0) {
		cause = errno;
		worker_unprepare(worker, false);
		pool_expect_strays(worker->group->pool);
	}
	pool_fork_failed(worker, cause);
}

/* A worker may have been forked for an unanswered request. It exits when it sees its socket
 * closed, but until then it maps the block, which therefore is not reused. */
void
forks_recall(struct forks *forks)
{
	struct worker *worker;

	event_del(&forks->pump);
	event_del(&forks->silence);
	TAILQ_FOREACH(worker, &forks->sent, link)
		worker_unprepare(worker, false);
	TAILQ_CONCAT(&forks->sent, &forks->unsent, link);
	TAILQ_CONCAT(&forks->unsent, &forks->sent, link);
	forks->unsent_count += forks->sent_count;
	forks->sent_count = forks->sampled_forks = 0;
}

bool
forks_busy(const struct forks *forks)
{
	return forks_count(forks) >= MAX_SENT / 2;
}
