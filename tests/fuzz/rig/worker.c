/* In place of supervisor/process/forkserver.c: workers that are no processes. */
#include <errno.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "supervisor/process/private.h"
#include "tests/fuzz/rig/rig.h"

#define NO_PID (1 << 22) /* the kernel gives none from here on */

struct forkserver {
	struct worker_list wanted;
	struct event fork;
	int count;
};

void
puppet_send(struct puppet *puppet, const struct mg_message *message, const struct mg_parcel *parcel)
{
	mg_message_send(puppet->socket, message, parcel, MSG_DONTWAIT);
}

static void
send_done(struct puppet *puppet, struct mg_done done, const void *bytes, size_t length)
{
	puppet_send(puppet, &(struct mg_message){ .type = MG_MSG_DONE, .done = done },
	    &(struct mg_parcel){ .payload = (void *)bytes, .length = length });
}

void
puppet_finish(struct puppet *puppet, struct mg_items items)
{
	static const struct __attribute__((packed)) {
		struct mg_chunk columns, first;
		char first_rows[4];
		struct mg_chunk second;
		char second_rows[4];
	} pages = { { 0, 0 }, { 1, 4 }, { '[', '{', '}', ']' }, { 1, 4 }, { '[', '{', '}', ']' } };
	const struct mg_job *job = &puppet->job;
	struct mg_value key;

	if (job->page_rows > 0)
		send_done(puppet, (struct mg_done){ .rows = 2 }, &pages, sizeof pages);
	else if (job->format == MG_FORMAT_JSON && !mg_items_take(&items, MG_ITEM_KEY, &key))
		send_done(puppet, (struct mg_done){ .code = MG_OK }, "[]", 2);
	else
		send_done(puppet, (struct mg_done){ .code = MG_SQL_ERROR }, "no", 2);
}

void
puppet_exit(struct puppet *puppet)
{
	if (rig.heard.working == puppet) {
		rig.heard.working = NULL;
		rig.heard.answered = true;
	}
	event_del(&puppet->readable);
	close(puppet->socket);
	free(puppet);
}

static void
run(struct puppet *puppet, const struct mg_parcel *parcel)
{
	const char *items = parcel->payload;

	if (puppet->job.op == MG_OP_CHECKPOINT) {
		send_done(puppet, (struct mg_done){ .report.wrote = true }, NULL, 0);
	} else if (puppet->job.op == MG_OP_RECONCILE) {
		send_done(puppet, (struct mg_done){ 0 }, rig.markers, sizeof rig.markers);
	} else {
		rig.heard.working = puppet;
		if (rig.on_job != NULL)
			rig.on_job(puppet, (struct mg_items){ items, items + parcel->length });
	}
}

EVENT_CALLBACK(on_message, arg)
{
	static char payload[MG_INLINE_MAX];
	struct mg_parcel parcel = { .payload = payload, .length = sizeof payload };
	struct puppet *puppet = arg;
	struct mg_message message;

	if (mg_message_receive(puppet->socket, &message, &parcel, MSG_DONTWAIT) != 1) {
		puppet_exit(puppet);
	} else if (message.type == MG_MSG_RUN) {
		puppet->job = message.run.job;
		run(puppet, &parcel);
	} else if (message.type == MG_MSG_GRANT) {
		rig.heard.answered = true;
		if (!mg_id_is_zero(&message.grant.writer.intent))
			rig.heard.grant = message.grant;
	} else if (message.type == MG_MSG_STOP) {
		puppet_send(puppet, &(struct mg_message){ .type = MG_MSG_STOPPED }, NULL);
	}
	mg_parcel_close(&parcel);
}

/* A readable eventfd stands for the pidfd: no signal goes through it, and the worker is gone as
 * soon as mgd waits for that. */
EVENT_CALLBACK(on_fork, arg)
{
	struct forkserver *forks = arg;
	struct worker *worker;

	while ((worker = TAILQ_FIRST(&forks->wanted)) != NULL) {
		struct puppet *puppet;

		TAILQ_REMOVE(&forks->wanted, worker, link);
		if (worker->is_template) {
			pool_fork_failed(worker, ENOSYS);
			continue;
		}
		puppet = calloc(1, sizeof *puppet);
		REQUIRE(puppet != NULL && (puppet->socket = worker_prepare(worker)) != -1);
		puppet->block = worker->shared->block;
		event_assign(&puppet->readable, rig.server.engine.base, puppet->socket,
		    EV_READ | EV_PERSIST, on_message, puppet);
		event_add(&puppet->readable, NULL);
		worker_forked(worker, NO_PID + forks->count++, eventfd(1, EFD_CLOEXEC));
		pool_forked(worker, 0);
	}
}

struct forkserver *
forkserver_start(struct pool *pool, int lock_fd, struct mg_error *error)
{
	static struct forkserver forks;

	(void)lock_fd;
	(void)error;
	TAILQ_INIT(&forks.wanted);
	evtimer_assign(&forks.fork, pool->base, on_fork, &forks);
	return &forks;
}

void
forkserver_stop(struct forkserver *forks)
{
	event_del(&forks->fork);
}

void
forkserver_fork(struct forkserver *forks, struct worker *worker)
{
	TAILQ_INSERT_TAIL(&forks->wanted, worker, link);
	event_active(&forks->fork, EV_TIMEOUT, 0);
}

/* Always, so that there are no spares and each input meets a new worker. */
bool
forkserver_busy(const struct forkserver *forks)
{
	(void)forks;
	return true;
}

pid_t
forkserver_pid(const struct forkserver *forks)
{
	(void)forks;
	return getpid();
}
