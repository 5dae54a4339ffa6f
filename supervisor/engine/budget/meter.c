#include "supervisor/engine/budget/meter.h"

#include <stdlib.h>
#include <sys/param.h>

#include "supervisor/engine/commit/turn.h"
#include "supervisor/engine/query/scheduler.h"
#include "supervisor/process/worker.h"

#define TICK_NS (5 * MG_NS_PER_MS)
#define LONG_NS (10 * MG_NS_PER_MS) /* of CPU time */
#define LIMITED_LONG_NS (2 * MG_NS_PER_MS) /* the same, while its account is limited */
#define HEAD_START_NS (10 * MG_NS_PER_MS) /* of one that runs, so that places change less often */
#define RECENT_TICKS 40 /* over which a long worker's use is remembered */
#define IDLE_TICKS 4 /* after which a worker with nothing to do is no longer watched */

enum place {
	PLACE_NONE,
	PLACE_FRESH,
	PLACE_LONG
};

struct meter {
	struct worker *worker;
	struct account *account;
	enum place place;
	bool watched;
	bool stopping; /* it may be at work without a job */
	int idle_ticks;
	int64_t jobs;
	int64_t began_ns, job_ns, recent_ns;
	int64_t spare_ns; /* the CPU time charged before its first job; -1 from then on */
	LIST_ENTRY(meter) link;
};

struct meters {
	struct engine *engine;
	struct event timer;
	int64_t ticked_ns;
	LIST_HEAD(, meter) watched;
	int count;
	struct meter **longs; /* room for all */
	int room;
};

static struct meters *
meters_of(const struct worker *worker)
{
	return ((const struct tenant *)worker->owner)->engine->meters;
}

static void
count_place(struct account *account, enum place place, int sign)
{
	for (; account->parent != NULL; account = account->parent) {
		account->share.fresh += sign * (place == PLACE_FRESH);
		account->share.long_running += sign * (place == PLACE_LONG);
	}
}

static void
set_place(struct meter *meter, enum place place)
{
	count_place(meter->account, meter->place, -1);
	meter->place = place;
	count_place(meter->account, meter->place, 1);
}

static bool
is_limited(const struct account *account)
{
	return account->share.limited || account->parent->share.limited;
}

static void
hold(struct meter *meter, bool held)
{
	if (meter->worker->paused == held)
		return;
	worker_pause(meter->worker, held);
	if (meter->worker->job != NULL)
		query_publish(meter->worker->job);
}

static void
start_ticking(struct meters *meters)
{
	if (meters->ticked_ns != 0)
		return;
	meters->ticked_ns = mg_now_ns();
	timer_after_ns(&meters->timer, TICK_NS);
}

static void
watch(struct meter *meter)
{
	struct meters *meters = meters_of(meter->worker);

	if (!meter->watched)
		LIST_INSERT_HEAD(&meters->watched, meter, link);
	meter->watched = true;
	meter->idle_ticks = 0;
	start_ticking(meters);
}

static bool
place_long(struct meter *meter)
{
	if (!share_may_run_long(meter->account))
		return false;
	set_place(meter, PLACE_LONG);
	hold(meter, false);
	return true;
}

static void
leave_place(struct meter *meter)
{
	struct meters *meters = meters_of(meter->worker);
	enum place had = meter->place;
	struct meter *other;

	set_place(meter, PLACE_NONE);
	hold(meter, false);
	if (had == PLACE_LONG) {
		LIST_FOREACH(other, &meters->watched, link)
			if (other->worker->paused && place_long(other))
				break;
	}
	if (had != PLACE_NONE)
		scheduler_retry(meters->engine->scheduler);
}

static void
begin_job(struct meter *meter, struct account *account)
{
	struct account *tenant = ((struct tenant *)meter->worker->owner)->account;

	leave_place(meter);
	if (meter->account != account) {
		if (meter->account != tenant)
			worker_charge_cpu(meter->worker); /* to the owner of its last job */
		account_unref(meter->account);
		meter->account = account_ref(account);
	}
	if (meter->spare_ns > 0) { /* it turns out to have been forked for this job */
		account_charge(tenant, -meter->spare_ns);
		account_charge(account, meter->spare_ns);
	}
	meter->spare_ns = -1;
	meter->jobs++;
	meter->stopping = false;
	meter->began_ns = mg_now_ns();
	meter->job_ns = meter->recent_ns = 0;
	set_place(meter, PLACE_FRESH);
	watch(meter);
}

void
meter_moved(struct query *query, enum query_stage from)
{
	struct meter *meter = query->worker != NULL ? query->worker->meter : NULL;

	if (from == STAGE_STARTING)
		count_place(query->account, PLACE_FRESH, -1);
	if (from == STAGE_STARTING && query->stage != STAGE_RUNNING)
		scheduler_retry(query->engine->scheduler);
	if (query->stage == STAGE_STARTING) {
		count_place(query->account, PLACE_FRESH, 1);
		share_note_start(query->account);
		start_ticking(query->engine->meters);
	} else if (meter != NULL && from == STAGE_FED && query->stage == STAGE_RUNNING) {
		share_note_start(query->account);
		begin_job(meter, query->account);
	} else if (meter != NULL && from == STAGE_STARTING && query->stage == STAGE_RUNNING) {
		begin_job(meter, query->account);
	} else if (meter != NULL && query->stage == STAGE_AWAITING_TURN) {
		leave_place(meter);
	} else if (meter != NULL && query->stage == STAGE_RUNNING) {
		watch(meter);
	}
}

void
meter_rest(struct worker *worker)
{
	worker->meter->stopping = false;
	worker->meter->began_ns = mg_now_ns();
	worker->meter->job_ns = 0;
	leave_place(worker->meter);
}

void
meter_rouse(struct worker *worker)
{
	worker->meter->stopping = true;
	worker->meter->recent_ns = 0;
	if (!is_limited(worker->meter->account))
		hold(worker->meter, false);
	watch(worker->meter);
}

/* Others would wait for the locks that it holds, or for the answer to a commit. */
static bool
must_run(const struct meter *meter)
{
	const struct tenant *tenant = meter->worker->owner;
	const struct query *query = meter->worker->job;

	if (query != NULL && query->spec.caller == NULL)
		return true;
	return turn_held_by(meter->worker) &&
	    (query == NULL || !TAILQ_EMPTY(queries_in(tenant->queries, STAGE_AWAITING_TURN)) ||
		query_is_committing(query));
}

static bool
is_long(const struct meter *meter)
{
	return meter->stopping ||
	    meter->job_ns >= (is_limited(meter->account) ? LIMITED_LONG_NS : LONG_NS);
}

/* Charges what it has used, and returns whether it is long and wants a place. */
static bool
measure(struct meter *meter, int64_t now_ns)
{
	struct worker *worker = meter->worker;
	const struct query *query = worker->job;
	bool awaits_turn = query != NULL && query->stage == STAGE_AWAITING_TURN;
	int64_t age_ns = now_ns - meter->began_ns, used_ns;

	if (age_ns < LIMITED_LONG_NS) {
		/* A kept worker may go from one short job to the next for as long as it lives. */
		if (meter->jobs > 1)
			worker_charge_cpu(worker);
		return false;
	}
	used_ns = worker_charge_cpu(worker);
	meter->job_ns += MIN(used_ns, age_ns);
	meter->recent_ns += used_ns - meter->recent_ns / RECENT_TICKS;
	/* One that has had no CPU time may be asleep, or may be waiting for a core. */
	if (used_ns > 0 || worker->paused ||
	    (meter->idle_ticks == 0 && (meter->place != PLACE_NONE || meter->stopping) &&
		worker_is_runnable(worker))) {
		meter->idle_ticks = 0;
		share_touch(meter->account);
		return worker->paused || (is_long(meter) && !awaits_turn);
	}
	set_place(meter, PLACE_NONE);
	if (++meter->idle_ticks >= IDLE_TICKS && !meter->stopping &&
	    (query == NULL || awaits_turn)) {
		LIST_REMOVE(meter, link);
		meter->watched = false;
	}
	return false;
}

static int64_t
rank(const struct meter *meter)
{
	return meter->recent_ns - (meter->worker->paused ? 0 : HEAD_START_NS);
}

static int
least_served_first(const void *left, const void *right)
{
	int64_t a = rank(*(struct meter *const *)left), b = rank(*(struct meter *const *)right);

	return (a > b) - (a < b);
}

EVENT_CALLBACK(on_tick, arg)
{
	struct meters *meters = arg;
	struct engine *engine = meters->engine;
	int64_t now_ns = mg_now_ns();
	struct meter *meter, *next;
	size_t count = 0;
	bool active;

	LIST_FOREACH_SAFE(meter, &meters->watched, link, next) {
		if (!measure(meter, now_ns))
			continue;
		share_note_long(meter->account);
		if (must_run(meter)) {
			set_place(meter, PLACE_LONG);
			hold(meter, false);
		} else {
			set_place(meter, PLACE_NONE);
			meters->longs[count++] = meter;
		}
	}
	active = share_divide(engine->account, engine->settings->cores, now_ns - meters->ticked_ns);
	if (count > 1)
		qsort((void *)meters->longs, count, sizeof(struct meter *), least_served_first);
	for (size_t i = 0; i < count; i++)
		if (!place_long(meters->longs[i]))
			hold(meters->longs[i], true);
	scheduler_retry(engine->scheduler);
	meters->ticked_ns = 0;
	if (active || !LIST_EMPTY(&meters->watched))
		start_ticking(meters);
}

bool
meter_attach(struct worker *worker)
{
	struct meters *meters = meters_of(worker);

	if (meters->count == meters->room) {
		int room = 2 * meters->room + 1;
		void *more =
		    reallocarray((void *)meters->longs, (size_t)room, sizeof(struct meter *));

		if (more == NULL)
			return false;
		meters->longs = (struct meter **)more;
		meters->room = room;
	}
	if ((worker->meter = malloc(sizeof *worker->meter)) == NULL)
		return false;
	*worker->meter = (struct meter){ .worker = worker,
		.account = account_ref(((struct tenant *)worker->owner)->account) };
	meters->count++;
	return true;
}

void
meter_charge(struct worker *worker, int64_t cpu_ns)
{
	account_charge(worker->meter->account, cpu_ns);
	if (worker->meter->spare_ns >= 0)
		worker->meter->spare_ns += cpu_ns;
}

void
meter_forked(struct worker *worker)
{
	worker->meter->began_ns = mg_now_ns();
	watch(worker->meter);
}

void
meter_retire(struct worker *worker)
{
	struct meter *meter = worker->meter;

	if (meter->watched)
		LIST_REMOVE(meter, link);
	meter->watched = false;
	leave_place(meter);
}

void
meter_detach(struct worker *worker)
{
	struct meter *meter = worker->meter;

	meter_retire(worker);
	account_unref(meter->account);
	meters_of(worker)->count--;
	free(meter);
}

struct meters *
meters_new(struct engine *engine)
{
	struct meters *meters = calloc(1, sizeof *meters);

	if (meters == NULL)
		return NULL;
	meters->engine = engine;
	evtimer_assign(&meters->timer, engine->base, on_tick, meters);
	return meters;
}
