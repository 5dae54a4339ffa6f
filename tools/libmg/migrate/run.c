/* A run from its start to its end. */
#include "tools/libmg/migrate/run.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "protocol/api/migration.h"
#include "protocol/system/thread.h"
#include "shm/clock.h"
#include "tools/libmg/migrate/visit.h"

#define DEFAULT_JOBS 4
#define MAX_TIMEOUT_MS (INT64_C(365) * 24 * 3600 * 1000)

static const struct migration *
resolve(const struct mgc_migrate *run, const char *version, struct mg_error *error)
{
	const struct migration *migration = set_resolve(&run->set, version);

	if (migration == NULL)
		mg_fail(
		    error, MG_MIGRATION_REFUSED, "no migration has the version \"%s\"", version);
	return migration;
}

/* A file without a down is no obstacle unless some tenant has it applied. */
static bool
read_downs(
    struct mgc_migrate *run, const struct mgc_migrate_options *options, struct mg_error *error)
{
	struct migration_set *set = &run->set;
	struct mg_error why;

	run->goal.down = true;
	run->goal.end = run->to != NULL ? (size_t)(run->to - set->all) + 1 : 0;
	if ((run->goal.no_down = calloc(set->count + 1, sizeof(char *))) == NULL)
		return mg_fail_errno(error, "could not start the run");
	for (size_t i = run->goal.end; i < set->versioned; i++) {
		set->unset.code = MG_OK;
		if (set_read_down(set, &set->all[i], options, &why))
			why = set->unset;
		if (why.code != MG_OK && (run->goal.no_down[i] = strdup(why.message)) == NULL)
			return mg_fail_errno(error, "could not start the run");
	}
	return true;
}

static bool
take_goal(
    struct mgc_migrate *run, const struct mgc_migrate_options *options, struct mg_error *error)
{
	const struct migration_set *set = &run->set;
	bool baseline = options->action == MGC_MIGRATE_BASELINE;
	bool down = options->action == MGC_MIGRATE_DOWN;
	const struct migration *changed;

	run->goal = (struct goal){ .set = set,
		.end = set->count,
		.accepted = calloc(set->count + 1, sizeof(bool)),
		.allow_out_of_order = options->allow_out_of_order,
		.allow_missing = options->allow_missing };
	if (run->goal.accepted == NULL)
		return mg_fail_errno(error, "could not start the run");
	for (size_t i = 0; i < options->accept_changed_count; i++) {
		if ((changed = resolve(run, options->accept_changed[i], error)) == NULL)
			return false;
		run->goal.accepted[changed - set->all] = true;
	}
	if (options->from != NULL && (!baseline || options->to != NULL))
		return mg_fail(error, MG_MIGRATION_REFUSED,
		    "another tool's ledger is only for a baseline that gives no version");
	if (options->from != NULL && (run->from = baseline_tool(options->from)) == NULL)
		return mg_fail(error, MG_MIGRATION_REFUSED, "\"%s\" is not one of " BASELINE_TOOLS,
		    options->from);
	if (options->to == NULL)
		return !down ||
		    mg_fail(error, MG_MIGRATION_REFUSED,
			"say which version to go back to, or \"none\" to undo them all");
	run->to_none = (baseline || down) && strcmp(options->to, "none") == 0;
	/* Other tools call that version 0. */
	run->to_none |= down && strcmp(options->to, "0") == 0 && set_resolve(set, "0") == NULL;
	if (!run->to_none && (run->to = resolve(run, options->to, error)) == NULL)
		return false;
	if (down)
		return read_downs(run, options, error);
	/* Repeatable migrations are written for the newest schema. */
	if (run->to != NULL && run->to != &set->all[set->versioned - 1])
		run->goal.end = (size_t)(run->to - set->all) + 1;
	return true;
}

static bool
take_tenants(
    struct mgc_migrate *run, const struct mgc_migrate_options *options, struct mg_error *error)
{
	for (size_t i = 0; i < options->tenant_count; i++) {
		const char *pattern = options->tenants[i];

		if ((!pattern_is_glob(pattern) && !mg_tenant_name_valid(pattern)) ||
		    json_array_append_new(run->patterns, json_string(pattern)) != 0)
			return mg_fail(error, MG_MIGRATION_REFUSED,
			    "\"%s\" is neither a glob nor a tenant's name, which is " MG_TENANT_NAME_RULE,
			    pattern);
	}
	return true;
}

static bool
take_options(
    struct mgc_migrate *run, const struct mgc_migrate_options *options, struct mg_error *error)
{
	if ((unsigned)options->action > MGC_MIGRATE_DOWN)
		return mg_fail(error, MG_MIGRATION_REFUSED, "there is no such action");
	if (options->timeout_ms < 0 || options->canary < 0 || options->max_failures < 0)
		return mg_fail(error, MG_MIGRATION_REFUSED, "a timeout or a count is negative");
	if (options->jobs < 0 || options->jobs > MGC_MAX_JOBS)
		return mg_fail(
		    error, MG_MIGRATION_REFUSED, "jobs must be from 1 to %d", MGC_MAX_JOBS);
	run->action = options->action;
	run->timeout_ms = options->timeout_ms > 0 ? MIN(options->timeout_ms, MAX_TIMEOUT_MS)
						  : MG_DEFAULT_STATEMENT_TIMEOUT_MS;
	run->jobs = options->jobs > 0 ? options->jobs : DEFAULT_JOBS;
	run->canary = options->action != MGC_MIGRATE_STATUS ? options->canary : 0;
	run->max_failures = options->max_failures;
	run->dry_run = options->dry_run;
	if (!take_tenants(run, options, error) || !set_load(&run->set, options, error))
		return false;
	if (options->action == MGC_MIGRATE_UP && run->set.unset.code != MG_OK) {
		*error = run->set.unset;
		return false;
	}
	return take_goal(run, options, error);
}

static struct mgc_migrate *
run_new(const struct mgc_migrate_options *options, struct mgc_outcome *outcome)
{
	struct mgc_migrate *run = malloc(sizeof *run);
	struct mg_error error;

	outcome_clear(outcome);
	if (run != NULL) {
		*run = (struct mgc_migrate){ .started_ns = mg_now_ns(),
			.lock = PTHREAD_MUTEX_INITIALIZER,
			.vacant = PTHREAD_COND_INITIALIZER,
			.changed = PTHREAD_COND_INITIALIZER,
			.visits = STAILQ_HEAD_INITIALIZER(run->visits),
			.events = STAILQ_HEAD_INITIALIZER(run->events),
			.event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE),
			.patterns = json_array(),
			.plans = json_object(),
			.schemas = json_object() };
	}
	if (run == NULL || run->event_fd == -1 || run->patterns == NULL || run->plans == NULL ||
	    run->schemas == NULL) {
		mg_fail_errno(&error, "could not start the run");
	} else if (take_options(run, options, &error)) {
		if ((run->times = calloc(run->set.count + 1, sizeof *run->times)) != NULL)
			return run;
		mg_fail_errno(&error, "could not start the run");
	}
	mgc_migrate_free(run);
	outcome_bad_migrations(outcome, &error);
	return NULL;
}

/* "2 of 9 tenants failed; TENANT: FILE:LINE: MESSAGE", with the parts that there are. */
static void
report_first_failure(struct mgc_migrate *run, const struct visit *first)
{
	struct mg_buffer place = { 0 };

	if (run->total > 1)
		mg_buffer_printf(&place, "%" PRId64 " of %" PRId64 " tenants failed; ",
		    run->counts[RESULT_FAILED], run->total);
	if (first->tenant != NULL)
		mg_buffer_printf(&place, "%s: ", first->tenant);
	if (first->file != NULL && first->line > 0)
		mg_buffer_printf(&place, "%s:%d: ", first->file, first->line);
	else if (first->file != NULL)
		mg_buffer_printf(&place, "%s: ", first->file);
	outcome_fail(&run->outcome, MGC_SQL, CODE_FAILED, "%s%s",
	    place.length > 0 ? place.data : "", first->failure->message);
	mg_buffer_free(&place);
}

static void
sum_up(struct mgc_migrate *run)
{
	const int64_t *counts = run->counts;
	int64_t unfinished = counts[RESULT_NOT_STARTED] + counts[RESULT_CANCELLED];
	const struct visit *first;

	outcome_clear(&run->outcome);
	if (atomic_load(&run->cancelled) && unfinished > 0) {
		run->stopped = "cancelled";
		outcome_fail(&run->outcome, MGC_CANCELLED, mg_codes[MG_QUERY_CANCELLED].name,
		    "the run was cancelled with %" PRId64 " of %" PRId64 " tenants unfinished",
		    unfinished, run->total);
		return;
	}
	STAILQ_FOREACH(first, &run->visits, link)
		if (first->result == RESULT_FAILED && first->failure != NULL)
			break;
	if (first != NULL)
		report_first_failure(run, first);
	else if (run->stopped != NULL || counts[RESULT_FAILED] > 0)
		outcome_fail(&run->outcome, MGC_SQL, CODE_FAILED, "the run did not reach its end");
}

static void *
lead(void *arg)
{
	struct mgc_migrate *run = arg;
	char *text = NULL;

	if (batch_run(run)) {
		json_t *report;

		sum_up(run);
		report = report_run(run);
		if ((text = json_dumps(report, JSON_COMPACT)) == NULL)
			outcome_fail(&run->outcome, MGC_SYSTEM, "OUT_OF_MEMORY",
			    "the run has ended, but there is no memory for its report");
		json_decref(report);
	}
	event_done(run, text);
	return NULL;
}

struct mgc_migrate *
mgc_migrate_start(
    struct mgc_db *db, const struct mgc_migrate_options *options, struct mgc_outcome *outcome)
{
	struct mgc_migrate *run = run_new(options, outcome);
	int cause;

	if (run == NULL)
		return NULL;
	run->db = db;
	cause = mg_thread_start(&run->leader, lead, run);
	if ((run->leading = cause == 0))
		return run;
	outcome_fail(
	    outcome, MGC_SYSTEM, "SYSTEM", "could not start a thread: %s", strerror(cause));
	mgc_migrate_free(run);
	return NULL;
}

bool
mgc_migrate_check(const struct mgc_migrate_options *options, struct mgc_outcome *outcome)
{
	mgc_migrate_free(run_new(options, outcome));
	return outcome->kind == MGC_OK;
}

int64_t
mgc_migrate_total(struct mgc_migrate *run)
{
	int64_t total;

	pthread_mutex_lock(&run->lock);
	total = run->total;
	pthread_mutex_unlock(&run->lock);
	return total;
}

void
mgc_migrate_cancel(struct mgc_migrate *run)
{
	atomic_store(&run->cancelled, true);
}

void
mgc_migrate_free(struct mgc_migrate *run)
{
	struct visit *visit, *next;
	const char *state;
	json_t *address;

	if (run == NULL)
		return;
	if (run->leading) {
		mgc_migrate_cancel(run);
		pthread_mutex_lock(&run->lock);
		run->abandoned = true;
		pthread_cond_broadcast(&run->changed);
		pthread_mutex_unlock(&run->lock);
		pthread_join(run->leader, NULL);
	}
	events_free(run);
	STAILQ_FOREACH_SAFE(visit, &run->visits, link, next) {
		free(visit->tenant);
		free(visit->failure);
		json_decref(visit->warnings);
		free(visit);
	}
	json_object_foreach(run->plans, state, address)
		plan_free(plan_at(address));
	json_decref(run->plans);
	json_decref(run->schemas);
	json_decref(run->patterns);
	free(run->times);
	free(run->goal.accepted);
	for (size_t i = 0; run->goal.no_down != NULL && i < run->set.count; i++)
		free(run->goal.no_down[i]);
	free((void *)run->goal.no_down);
	set_free(&run->set);
	if (run->event_fd != -1)
		close(run->event_fd);
	free(run);
}
