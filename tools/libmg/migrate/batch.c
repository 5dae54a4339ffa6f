/* Which tenants a run visits, in what order, how many at once, and when it stops. */
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/param.h>

#include "protocol/api/json.h"
#include "protocol/system/thread.h"
#include "tools/libmg/migrate/size.h"
#include "tools/libmg/migrate/visit.h"
#include "tools/libmg/outcome.h"

#define SAMPLE_SIZE 16
/* Tenants that appear during a round get the next one; after the last they are left out. */
#define ROUNDS 4

static bool (*const actions[])(struct visitor *) = {
	[MGC_MIGRATE_UP] = up_visit,
	[MGC_MIGRATE_STATUS] = status_visit,
	[MGC_MIGRATE_BASELINE] = baseline_visit,
	[MGC_MIGRATE_DOWN] = up_visit,
};

void
batch_stop(struct mgc_migrate *run, const char *reason)
{
	pthread_mutex_lock(&run->lock);
	if (run->stopped == NULL)
		run->stopped = reason;
	pthread_mutex_unlock(&run->lock);
}

static bool
add_visit(struct mgc_migrate *run, const char *tenant, bool named, int64_t request_limit)
{
	struct visit *visit = calloc(1, sizeof *visit);

	if (visit == NULL || (tenant != NULL && (visit->tenant = strdup(tenant)) == NULL)) {
		free(visit);
		return false;
	}
	visit->named = named;
	visit->request_limit = request_limit;
	visit->epoch = EPOCH_UNKNOWN;
	pthread_mutex_lock(&run->lock);
	STAILQ_INSERT_TAIL(&run->visits, visit, link);
	if (run->next == NULL)
		run->next = visit;
	run->total++;
	run->counts[RESULT_NOT_STARTED]++;
	pthread_mutex_unlock(&run->lock);
	return true;
}

/* "seen" has each name that has a visit: with the tenant's id, so that one made anew under an old
 * name gets another; or with null if it was asked for by name. */
static bool
add_once(struct mgc_migrate *run, json_t *seen, const char *tenant, json_t *id, int64_t limit)
{
	json_t *before = json_object_get(seen, tenant);

	if (before != NULL && (json_is_null(before) || json_is_null(id) || json_equal(before, id)))
		return true;
	return json_object_set(seen, tenant, id) == 0 &&
	    add_visit(run, tenant, json_is_null(id), limit);
}

static bool
add_matches(struct mgc_migrate *run, json_t *seen, const char *pattern, const json_t *listing)
{
	json_t *tenant;
	size_t i;

	json_array_foreach(listing, i, tenant) {
		const char *name = mg_json_cstring(json_object_get(tenant, "name"));
		json_t *id = mg_json_get(tenant, "id");

		if (name != NULL && fnmatch(pattern, name, 0) == 0 &&
		    !add_once(run, seen, name, id != NULL ? id : json_true(), size_limit(tenant)))
			return false;
	}
	return true;
}

static bool
keep_going(void *run, int64_t bytes, int64_t total)
{
	(void)bytes;
	(void)total;
	return !atomic_load(&((struct mgc_migrate *)run)->cancelled);
}

static json_t *
list_tenants(struct mgc_migrate *run, struct mgc_outcome *outcome)
{
	struct mgc_call call = { .path = "/admin/tenants", .progress = keep_going, .arg = run };
	struct mgc_reply reply;
	json_t *listing = NULL;
	struct mg_error error;

	if (mgc_call(run->db, &call, &reply, outcome))
		listing = mg_json_parse(reply.body, reply.body_length, &error);
	if (outcome->kind == MGC_OK && !json_is_array(listing)) {
		outcome_invalid_reply(outcome);
		json_decref(listing);
		listing = NULL;
	}
	mgc_reply_free(&reply);
	return listing;
}

static bool
select_tenants(struct mgc_migrate *run, json_t *seen, struct mgc_outcome *outcome)
{
	json_t *listing = NULL, *given;
	bool ok = run->total > 0 || json_array_size(run->patterns) > 0 ||
	    add_visit(run, NULL, true, INT64_MAX);
	size_t i;

	json_array_foreach(run->patterns, i, given) {
		const char *pattern = json_string_value(given);

		if (!pattern_is_glob(pattern))
			ok = ok && add_once(run, seen, pattern, json_null(), 0);
		else if (listing != NULL || (listing = list_tenants(run, outcome)) != NULL)
			ok = ok && add_matches(run, seen, pattern, listing);
		else
			return false;
	}
	json_decref(listing);
	if (!ok)
		outcome_no_memory(outcome);
	return ok;
}

/* Under the lock. Only a tenant that had something to apply has served as a canary. */
static int64_t
canaries_wanted(const struct mgc_migrate *run)
{
	return run->canary - run->counts[RESULT_MIGRATED] - run->counts[RESULT_ADOPTED];
}

/* Under the lock. */
static void
count_visit(struct mgc_migrate *run, const struct visit *visit)
{
	if (visit->result == RESULT_FAILED && run->stopped == NULL) {
		if (canaries_wanted(run) > 0)
			run->stopped = "canary";
		else if (run->counts[RESULT_FAILED] + 1 == run->max_failures)
			run->stopped = "max_failures";
	}
	run->counts[RESULT_NOT_STARTED]--;
	run->counts[visit->result]++;
	event_tenant(run, visit);
}

/* Under the lock. */
static bool
must_wait(const struct mgc_migrate *run)
{
	if (run->stopped != NULL || run->next == NULL)
		return false;
	return canaries_wanted(run) > 0 && run->running >= canaries_wanted(run);
}

/* Under the lock. A job that need not wait wakes the next one that need not. */
static struct visit *
take_visit(struct mgc_migrate *run)
{
	struct visit *visit = NULL;

	while (must_wait(run))
		pthread_cond_wait(&run->vacant, &run->lock);
	if (run->stopped == NULL && !atomic_load(&run->cancelled) && (visit = run->next) != NULL) {
		run->next = STAILQ_NEXT(visit, link);
		run->running++;
	}
	if (!must_wait(run))
		pthread_cond_signal(&run->vacant);
	return visit;
}

static void *
work(void *arg)
{
	struct mgc_migrate *run = arg;
	struct visit *visit;

	pthread_mutex_lock(&run->lock);
	while ((visit = take_visit(run)) != NULL) {
		pthread_mutex_unlock(&run->lock);
		visit_tenant(run, visit, run->act);
		pthread_mutex_lock(&run->lock);
		run->running--;
		count_visit(run, visit);
	}
	pthread_mutex_unlock(&run->lock);
	return NULL;
}

static void
run_jobs(struct mgc_migrate *run)
{
	mg_threads_work(MIN(run->jobs, run->counts[RESULT_NOT_STARTED]), work, run);
}

static bool
look_for_change(struct visitor *visitor)
{
	json_t *answer = visit_read(visitor, false);

	json_decref(answer);
	/* If the fault is the tenant's own, its turn will show it. */
	if (answer == NULL)
		return !visit_server_unusable(&visitor->outcome);
	visit_usual(visitor->run, visitor->visit->plan);
	visitor->visit->from = visitor->visit->version;
	return visitor->visit->plan->stops == NULL || up_refuse(visitor);
}

/* An edited file must not reach the tenants that lack it just because they come first. Reading
 * every ledger beforehand would take a second worker for each, so only a sample is read. Going
 * down is rare, and a fleet must not be left half way for want of a down, so it reads them all. */
static void
sample_ledgers(struct mgc_migrate *run)
{
	int64_t index = 0, taken = 0;
	struct visit *visit;

	STAILQ_FOREACH(visit, &run->visits, link) {
		if (!run->goal.down && index++ < taken * (run->total - 1) / (SAMPLE_SIZE - 1))
			continue;
		taken++;
		visit_tenant(run, visit, look_for_change);
		if (visit->result != RESULT_NOT_STARTED) {
			pthread_mutex_lock(&run->lock);
			if (run->stopped == NULL)
				run->stopped = "unavailable";
			count_visit(run, visit);
			pthread_mutex_unlock(&run->lock);
			return;
		}
	}
}

static bool
leave_out(struct visitor *visitor)
{
	visitor->visit->result = RESULT_LEFT_OUT;
	return visit_refuse(visitor, "it was created as the run ended; run it again");
}

bool
batch_run(struct mgc_migrate *run)
{
	json_t *seen = json_object();
	bool ok = select_tenants(run, seen, &run->outcome);
	struct mgc_outcome outcome;

	run->act = actions[run->action];
	if (ok && run->total == 0) {
		outcome_fail(&run->outcome, MGC_REFUSED, "TENANT_NOT_FOUND",
		    "no tenant matches \"%s\"",
		    json_string_value(json_array_get(run->patterns, 0)));
		ok = false;
	}
	ok = ok && (!run_applies(run) || size_check(run));
	if (ok && run_applies(run) && run->total > 1)
		sample_ledgers(run);
	for (int round = 0; ok && run->next != NULL && run->stopped == NULL; round++) {
		if (round == ROUNDS) {
			run->act = leave_out;
			run_jobs(run);
			break;
		}
		run_jobs(run);
		if (atomic_load(&run->cancelled) || !run_applies(run))
			break;
		if (run->stopped == NULL && !select_tenants(run, seen, &outcome) &&
		    !atomic_load(&run->cancelled))
			batch_stop(run, "unavailable");
	}
	json_decref(seen);
	return ok;
}
