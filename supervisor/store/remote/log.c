#include "supervisor/store/remote/log.h"

#include <stdlib.h>
#include <sys/param.h>

#include "protocol/system/fault.h"
#include "supervisor/base/log.h"
#include "supervisor/base/timer.h"

#define FULL_OBJECT_BYTES (8 << 20)
#define BACKLOG_BYTES (64 << 20)
#define IDLE_DELAY_MS 100 /* for what nobody waits for, such as an answered write's outcome */
#define LAGGED_DELAY_MS 1000
#define STALL_MS 5000 /* a put that takes longer counts as failing */
#define RETRY_DELAY_MS 200
#define WATCH_INTERVAL_MS 1000

struct log_object {
	struct mg_buffer bytes;
	struct object_head head;
	int64_t begun_ns;
	bool awaited;
	STAILQ_ENTRY(log_object) link;
};

struct remote_log {
	struct remote_log_uses uses;
	STAILQ_HEAD(, log_object) objects; /* not yet stored, oldest first */
	struct log_object *open; /* the last of them, if it takes more entries */
	STAILQ_HEAD(log_waiters, log_waiter) waiters;
	struct object_head next;
	uint64_t wanted; /* objects up to this number are stored without delay */
	size_t backlog_bytes;
	bool lag_known; /* the last object that was stored has HEAD_LAGGED */
	bool stopped, closing;
	struct mg_error failure; /* MG_OK while the store works */
	struct remote_log_figures figures;
	struct event kick, delay, stall, retry;

	struct offload *writer;
	struct task put;
	struct log_object *putting;
	bool put_ok;
	struct mg_error put_error;

	/* Reads the object "node", since a node that only serves reads writes nothing. */
	struct offload *watcher;
	struct event watch_timer;
	struct task watch;
	struct mg_error watch_error;
};

static void
stop(struct remote_log *log, const char *event, const char *why)
{
	struct mg_error error;

	if (log->stopped)
		return;
	log->stopped = true;
	mg_fail(&error, MG_UNAVAILABLE, "%s", why);
	log->uses.stop(log->uses.arg, event, &error);
}

static void
stop_replaced(struct remote_log *log)
{
	stop(log, "replaced", "another node has taken over the archive, so this one has stopped");
}

void
remote_log_give_up(struct remote_log *log)
{
	stop(log, "archive-failed", "no memory for the archive's log");
}

static int64_t
lag_ms(const struct remote_log *log)
{
	const struct log_object *oldest = STAILQ_FIRST(&log->objects);

	return oldest != NULL ? (mg_now_ns() - oldest->begun_ns) / MG_NS_PER_MS : 0;
}

static int64_t
delay_ms(const struct remote_log *log)
{
	int64_t allowed_ms = log->uses.settings->archive_lag;

	return allowed_ms > 0 ? MIN(allowed_ms / 2, LAGGED_DELAY_MS) : IDLE_DELAY_MS;
}

/* NULL if mgd is stopping for lack of memory. */
static struct log_object *
open_object(struct remote_log *log)
{
	struct log_object *object = log->open;

	if (object != NULL && object->bytes.length < FULL_OBJECT_BYTES)
		return object;
	if ((object = calloc(1, sizeof *object)) != NULL)
		object_begin(&object->bytes);
	if (object == NULL || object->bytes.failed) {
		free(object);
		remote_log_give_up(log);
		return NULL;
	}
	object->head = log->next;
	object->begun_ns = mg_now_ns();
	log->next.number++;
	STAILQ_INSERT_TAIL(&log->objects, object, link);
	timer_ensure_ms(&log->delay, delay_ms(log));
	return log->open = object;
}

static void
note_added(struct remote_log *log, const struct log_object *object, size_t old_length)
{
	log->backlog_bytes += object->bytes.length - old_length;
	if (object->bytes.failed)
		remote_log_give_up(log);
}

void
remote_log_add(struct remote_log *log, enum entry_kind kind, const void *bytes, size_t length)
{
	struct log_object *object = log != NULL ? open_object(log) : NULL;
	size_t old_length;

	if (object == NULL)
		return;
	old_length = object->bytes.length;
	entry_add(&object->bytes, kind, bytes, length);
	note_added(log, object, old_length);
}

struct place
remote_log_add_all(struct remote_log *log, const struct mg_buffer *entries)
{
	struct log_object *object = open_object(log);
	struct place place = { 0 };

	if (object == NULL)
		return place;
	place = (struct place){ object->head.number, 0, object->bytes.length };
	mg_buffer_add(&object->bytes, entries->data, entries->length);
	object->bytes.failed |= entries->failed;
	note_added(log, object, place.offset);
	return place;
}

uint64_t
remote_log_cut(struct remote_log *log)
{
	log->open = NULL;
	return log->next.number;
}

void
remote_log_note_snapshot(struct remote_log *log, uint64_t number)
{
	log->next.snapshot = number;
}

static void
hurry(struct remote_log *log)
{
	log->wanted = log->next.number - 1;
	event_active(&log->kick, EV_TIMEOUT, 0);
}

void
remote_log_await(struct remote_log *log, struct log_waiter *waiter)
{
	if (log->failure.code != MG_OK && !log->stopped && !waiter->patient) {
		waiter->done(waiter, &log->failure);
		return;
	}
	if (open_object(log) != NULL)
		log->open->awaited = true;
	waiter->number = log->next.number - 1;
	STAILQ_INSERT_TAIL(&log->waiters, waiter, link);
	hurry(log);
}

bool
remote_log_may_lag(const struct remote_log *log)
{
	return log->lag_known && !log->stopped && lag_ms(log) < log->uses.settings->archive_lag;
}

bool
remote_log_usable(const struct remote_log *log, struct mg_error *error)
{
	if (log == NULL || log->failure.code == MG_OK ||
	    (remote_log_may_lag(log) && remote_log_has_room(log)))
		return true;
	*error = log->failure;
	return false;
}

bool
remote_log_has_room(const struct remote_log *log)
{
	return log == NULL || log->failure.code == MG_OK || log->backlog_bytes < BACKLOG_BYTES;
}

struct remote_log_figures
remote_log_figures(const struct remote_log *log)
{
	struct remote_log_figures figures = log->figures;

	figures.lag_ms = lag_ms(log);
	figures.failing = log->failure.code != MG_OK;
	return figures;
}

static void
wake(struct remote_log *log, uint64_t number, const struct mg_error *error)
{
	struct log_waiters waiters = STAILQ_HEAD_INITIALIZER(waiters);
	struct log_waiter *waiter, *next;

	STAILQ_CONCAT(&waiters, &log->waiters);
	STAILQ_FOREACH_SAFE(waiter, &waiters, link, next)
		if (log->stopped || log->closing || waiter->number > number ||
		    (error != NULL && waiter->patient))
			STAILQ_INSERT_TAIL(&log->waiters, waiter, link);
		else
			waiter->done(waiter, error);
}

static void
note_failure(struct remote_log *log, const char *cause)
{
	if (log->failure.code == MG_OK)
		log_event("archive-failed", "%s", cause);
	mg_fail(&log->failure, MG_UNAVAILABLE, "the archive cannot be written: %s", cause);
	wake(log, UINT64_MAX, &log->failure);
}

/* A put that failed may yet arrive, so each attempt has the same bytes. */
static void
put_work(struct task *task)
{
	struct remote_log *log = CONTAINER_OF(task, struct remote_log, put);
	struct log_object *object = log->putting;

	object_seal(&object->bytes, object->head);
	if (object->awaited)
		mg_fault("before-log-put");
	log->put_ok = log->uses.before_put(&object->head, &log->put_error) &&
	    objects_put_new(log->uses.objects, key_of_number(KEY_LOG, object->head.number).text,
		object->bytes.data, object->bytes.length, &log->put_error);
	if (object->awaited)
		mg_fault("after-log-put");
}

static void
note_stored(struct remote_log *log)
{
	struct log_object *object = log->putting;
	uint64_t number = object->head.number;
	size_t length = object->bytes.length;

	if (log->failure.code != MG_OK)
		log_event("archive-resumed", "the archive takes writes again");
	log->failure.code = MG_OK;
	log->lag_known = object->head.flags & HEAD_LAGGED;
	log->backlog_bytes -= length - sizeof object->head;
	log->figures.objects++;
	log->figures.bytes += length;
	log->putting = NULL;
	STAILQ_REMOVE_HEAD(&log->objects, link);
	mg_buffer_free(&object->bytes);
	free(object);
	wake(log, number, NULL);
	if (!log->closing)
		log->uses.stored(log->uses.stored_arg, length);
}

static void put_done(struct task *);

static void
start_put(struct remote_log *log)
{
	timer_after_ms(&log->stall, STALL_MS);
	log->put = (struct task){ .work = put_work, .done = put_done };
	offload_submit(log->writer, &log->put);
}

static void
put_next(struct remote_log *log)
{
	struct log_object *object = STAILQ_FIRST(&log->objects);

	if (log->stopped || log->putting != NULL || object == NULL ||
	    (object == log->open && object->head.number > log->wanted))
		return;
	if (object == log->open) {
		log->open = NULL;
		event_del(&log->delay);
	}
	if (log->uses.settings->archive_lag > 0 && !log->closing)
		object->head.flags = HEAD_LAGGED;
	log->putting = object;
	start_put(log);
}

static void
put_done(struct task *task)
{
	struct remote_log *log = CONTAINER_OF(task, struct remote_log, put);

	event_del(&log->stall);
	if (log->put_ok) {
		note_stored(log);
		put_next(log);
	} else if (log->put_error.code == MG_EXISTS) {
		stop_replaced(log);
	} else {
		note_failure(log, log->put_error.message);
		timer_after_ms(&log->retry, RETRY_DELAY_MS);
	}
}

EVENT_CALLBACK(on_kick, log)
{
	put_next(log);
}

EVENT_CALLBACK(on_delay, log)
{
	hurry(log);
}

EVENT_CALLBACK(on_stall, log)
{
	note_failure(log, "the store has not answered for 5s");
}

EVENT_CALLBACK(on_retry, log)
{
	start_put(log);
}

static void
watch_work(struct task *task)
{
	struct remote_log *log = CONTAINER_OF(task, struct remote_log, watch);
	MG_AUTO_BUFFER node = { 0 };

	if (objects_get(log->uses.objects, KEY_NODE, &node, &log->watch_error))
		log->watch_error.code = node.length > 0 &&
			strcmp(node.data, mg_id_format(&log->uses.claim.node).text) == 0
		    ? MG_OK
		    : MG_EXISTS;
}

static void
watch_done(struct task *task)
{
	struct remote_log *log = CONTAINER_OF(task, struct remote_log, watch);
	enum mg_code code = log->watch_error.code;

	if (log->closing)
		return;
	if (code == MG_EXISTS) {
		stop_replaced(log);
	} else if (code == MG_NOT_FOUND) {
		stop(log, "archive-failed", "the archive's object " KEY_NODE " is gone");
	} else if (code != MG_OK && STAILQ_EMPTY(&log->objects)) {
		/* Find out now, and not with the next commit, whether the store takes writes. */
		open_object(log);
		hurry(log);
	}
	timer_after_ms(&log->watch_timer, WATCH_INTERVAL_MS);
}

EVENT_CALLBACK(on_watch, arg)
{
	struct remote_log *log = arg;

	log->watch = (struct task){ .work = watch_work, .done = watch_done };
	offload_submit(log->watcher, &log->watch);
}

struct remote_log *
remote_log_open(const struct remote_log_uses *uses, struct mg_error *error)
{
	struct remote_log *log = calloc(1, sizeof *log);

	if (log == NULL || (log->writer = offload_new(uses->base, "archive-log", 0)) == NULL ||
	    (log->watcher = offload_new(uses->base, "archive-watch", 0)) == NULL) {
		mg_fail_errno(error, "could not start the archive's log");
		if (log != NULL)
			offload_free(log->writer);
		free(log);
		return NULL;
	}
	log->uses = *uses;
	log->next = uses->claim;
	log->next.number++;
	log->next.flags = 0;
	STAILQ_INIT(&log->objects);
	STAILQ_INIT(&log->waiters);
	evtimer_assign(&log->kick, uses->base, on_kick, log);
	evtimer_assign(&log->delay, uses->base, on_delay, log);
	evtimer_assign(&log->stall, uses->base, on_stall, log);
	evtimer_assign(&log->retry, uses->base, on_retry, log);
	evtimer_assign(&log->watch_timer, uses->base, on_watch, log);
	timer_after_ms(&log->watch_timer, WATCH_INTERVAL_MS);
	return log;
}

/* The struct is not freed: it holds the only pointers to the waiters that were not called back. */
void
remote_log_close(struct remote_log *log)
{
	if (log == NULL)
		return;
	log->closing = true;
	if (log->stopped || log->failure.code != MG_OK)
		objects_interrupt(log->uses.objects);
	/* A last object says that nothing which was acknowledged is missing. */
	if (log->lag_known || log->uses.settings->archive_lag > 0) {
		remote_log_cut(log);
		open_object(log);
	}
	log->wanted = UINT64_MAX;
	put_next(log);
	offload_free(log->writer);
	objects_interrupt(log->uses.objects);
	offload_free(log->watcher);
	if (log->lag_known)
		stop(log, "archive-failed",
		    "the archive may lack acknowledged commits; start mgd on this directory again once "
		    "the store is back");
}
