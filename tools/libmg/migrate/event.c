/* The events of a run, on their way from its threads to the caller. */
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "tools/libmg/clock.h"
#include "tools/libmg/migrate/run.h"
#include "tools/libmg/outcome.h"

static char no_memory[] = "out of memory";

/* Under the lock. */
static void
publish(struct mgc_migrate *run, struct event *event)
{
	event->shown.total = run->total;
	event->shown.finished = run->total - run->counts[RESULT_NOT_STARTED];
	event->shown.failed = run->counts[RESULT_FAILED];
	STAILQ_INSERT_TAIL(&run->events, event, link);
	if (run->untaken == NULL)
		run->untaken = event;
	eventfd_write(run->event_fd, 1);
}

/* Without memory there is no event, and the report still has the tenant. */
void
event_tenant(struct mgc_migrate *run, const struct visit *visit)
{
	json_t *entry = report_visit(run, visit);
	struct event *event = calloc(1, sizeof *event);
	char *json = json_dumps(entry, JSON_COMPACT);

	json_decref(entry);
	if (event == NULL || json == NULL) {
		free(event);
		free(json);
		return;
	}
	event->shown = (struct mgc_migrate_event){ .kind = MGC_MIGRATE_TENANT,
		.tenant = visit->tenant,
		.json = json,
		.outcome = visit->failure };
	publish(run, event);
}

void
event_backfill(
    struct mgc_migrate *run, struct visit *visit, const char *file, const json_t *progress)
{
	pthread_mutex_lock(&run->lock);
	if (visit->backfill.file == NULL && progress != NULL)
		LIST_INSERT_HEAD(&run->backfills, visit, backfilling);
	else if (visit->backfill.file != NULL && progress == NULL)
		LIST_REMOVE(visit, backfilling);
	visit->backfill = (struct mgc_backfill){ .tenant = visit->tenant,
		.file = progress != NULL ? file : NULL,
		.rows = json_integer_value(json_object_get(progress, "rows")),
		.share = json_number_value(json_object_get(progress, "share")) };
	pthread_mutex_unlock(&run->lock);
}

size_t
mgc_migrate_backfills(struct mgc_migrate *run, struct mgc_backfill *out, size_t room)
{
	const struct visit *visit;
	size_t count = 0;

	pthread_mutex_lock(&run->lock);
	LIST_FOREACH(visit, &run->backfills, backfilling)
		if (count < room)
			out[count++] = visit->backfill;
	pthread_mutex_unlock(&run->lock);
	return count;
}

/* Under the lock. A cancel may come from a signal handler, which cannot wake a thread. */
static void
wait_a_little(struct mgc_migrate *run)
{
	int64_t until_ns = mg_now_ns() + TICK_MS * MG_NS_PER_MS;

	pthread_cond_clockwait(&run->changed, &run->lock, CLOCK_MONOTONIC,
	    &(struct timespec){ until_ns / MG_NS_PER_S, until_ns % MG_NS_PER_S });
}

bool
event_call(struct mgc_migrate *run, const struct visit *visit, const struct migration *migration,
    const json_t *range, struct mgc_db *session, struct mgc_outcome *outcome)
{
	struct event *event = calloc(1, sizeof *event);
	const char *failure = no_memory;

	if (event != NULL) {
		event->shown = (struct mgc_migrate_event){ .kind = MGC_MIGRATE_CALL,
			.tenant = visit->tenant,
			.index = migration->index,
			.session = session,
			.timeout_ms = run->timeout_ms,
			.first = json_integer_value(json_object_get(range, "first")),
			.last = json_integer_value(json_object_get(range, "last")) };
		pthread_mutex_lock(&run->lock);
		publish(run, event);
		while (!event->answered && !run->abandoned) {
			wait_a_little(run);
			if (!atomic_load(&run->cancelled))
				continue;
			pthread_mutex_unlock(&run->lock);
			mgc_close(session);
			pthread_mutex_lock(&run->lock);
		}
		failure = event->failure;
		pthread_mutex_unlock(&run->lock);
	}
	outcome_clear(outcome);
	if (atomic_load(&run->cancelled))
		outcome_fail(outcome, MGC_CANCELLED, mg_codes[MG_QUERY_CANCELLED].name,
		    "the run was cancelled");
	else if (failure != NULL)
		outcome_fail(outcome, MGC_SQL, CODE_FAILED, "%s", failure);
	return outcome->kind == MGC_OK;
}

void
mgc_migrate_resume(
    struct mgc_migrate *run, const struct mgc_migrate_event *shown, const char *failure)
{
	struct event *event = (struct event *)shown;

	pthread_mutex_lock(&run->lock);
	if (!event->answered && failure != NULL && (event->failure = strdup(failure)) == NULL)
		event->failure = no_memory;
	event->answered = true;
	pthread_cond_broadcast(&run->changed);
	pthread_mutex_unlock(&run->lock);
}

void
event_done(struct mgc_migrate *run, char *report)
{
	run->done.shown = (struct mgc_migrate_event){
		.kind = MGC_MIGRATE_DONE, .json = report, .outcome = &run->outcome
	};
	pthread_mutex_lock(&run->lock);
	publish(run, &run->done);
	pthread_mutex_unlock(&run->lock);
}

static const struct mgc_migrate_event *
take_event(struct mgc_migrate *run)
{
	struct event *event;
	eventfd_t one;

	pthread_mutex_lock(&run->lock);
	event = run->untaken;
	if (event != NULL && event != &run->done) {
		run->untaken = STAILQ_NEXT(event, link);
		eventfd_read(run->event_fd, &one);
	}
	pthread_mutex_unlock(&run->lock);
	return event != NULL ? &event->shown : NULL;
}

const struct mgc_migrate_event *
mgc_migrate_next(struct mgc_migrate *run, int64_t timeout_ms)
{
	int64_t started_ns = mg_now_ns();
	const struct mgc_migrate_event *event;

	while ((event = take_event(run)) == NULL) {
		int64_t left_ms = timeout_ms - (mg_now_ns() - started_ns) / MG_NS_PER_MS;

		if (timeout_ms >= 0 && left_ms <= 0)
			break;
		poll(&(struct pollfd){ .fd = run->event_fd, .events = POLLIN }, 1,
		    timeout_ms < 0 ? -1 : (int)MIN(left_ms, INT_MAX));
	}
	return event;
}

int
mgc_migrate_fd(struct mgc_migrate *run)
{
	return run->event_fd;
}

const struct mgc_migrate_event *
mgc_migrate_wait(struct mgc_migrate *run,
    const char *(*handler)(void *arg, const struct mgc_migrate_event *), void *arg)
{
	const struct mgc_migrate_event *event;

	while ((event = mgc_migrate_next(run, -1))->kind != MGC_MIGRATE_DONE) {
		const char *failure = handler != NULL ? handler(arg, event)
						      : "it has no SQL, and there is no handler";

		if (event->kind == MGC_MIGRATE_CALL)
			mgc_migrate_resume(run, event, failure);
	}
	return event;
}

void
events_free(struct mgc_migrate *run)
{
	struct event *event, *next;

	STAILQ_FOREACH_SAFE(event, &run->events, link, next) {
		free((char *)event->shown.json);
		if (event->failure != no_memory)
			free(event->failure);
		if (event != &run->done)
			free(event);
	}
}
