/* Bringing one tenant to the version asked for, up or down. The first request already applies a
 * file, on the guess that the ledger is like the last tenant's; a wrong guess runs nothing, and is
 * answered with the ledger. */
#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>

#include "protocol/api/json.h"
#include "protocol/api/migration.h"
#include "shm/clock.h"
#include "tools/libmg/migrate/visit.h"

#define RELEASE_MS 1000
#define ENVELOPE_SIZE 400 /* the most that a request has beside its steps, name and version */
#define LONGEST_WAIT_MS (INT64_C(365) * 24 * 3600 * 1000)

enum progress {
	PROGRESS_FAILED,
	PROGRESS_MADE,
	PROGRESS_STALE, /* the visit has a new plan */
	PROGRESS_PART, /* a backfill has committed some ranges, and the task goes on from there */
};

struct upgrade {
	struct visitor *visitor;
	struct mg_id_text state; /* of the ledger, as far as is known */
	char kept[MGC_ID_SIZE]; /* the session that "keep" has opened on the server, or empty */
	const struct plan *start; /* where the tenant started from; NULL while that is a guess */
	bool committed; /* the last request failed, but after its migration had committed */
	bool changed; /* a request has committed, so later epochs are not the one before the run */
};

/* A resumed file runs its earlier settings again, since they went with the old connection. */
static bool
is_sent(const struct task *task, size_t index)
{
	const struct statement *statement = &task->migration->statements[index];

	return statement->sql != NULL &&
	    (index + task->backfilling >= task->done || statement->setting);
}

static json_t *
make_batch(const char *table, const struct migration *migration, size_t statements)
{
	struct mg_id checksum = migration_checksum(migration, statements);

	return json_pack("{ss so sI}", "table", table, "checksum", mg_json_id(&checksum),
	    "statements", (json_int_t)statements);
}

static json_t *
make_step(const struct task *task, size_t index, bool last)
{
	const struct statement *statement = &task->migration->statements[index];
	const char *table = json_string_value(statement->batch_table);
	json_t *progress = NULL;

	if (statement->commits && index + task->backfilling >= task->done && !last &&
	    (progress = json_pack("{so sI}", "checksum", mg_json_id(&statement->checksum),
		 "statements", (json_int_t)index + 1)) == NULL)
		return NULL;
	if (table != NULL)
		return json_pack("{sO sI so* so}", "sql", statement->sql, "timeout_ms",
		    (json_int_t)statement->timeout_ms, "progress", progress, "batch",
		    make_batch(table, task->migration, index + 1));
	if (progress == NULL && statement->timeout_ms == 0)
		return json_incref(statement->sql);
	return json_pack("{sO sI so*}", "sql", statement->sql, "timeout_ms",
	    (json_int_t)statement->timeout_ms, "progress", progress);
}

/* The last statement commits with the final row, so the check of foreign keys can still undo it. */
static json_t *
make_steps(const struct task *task, int64_t default_ms, int64_t *total_ms)
{
	const struct migration *migration = task->migration;
	size_t end = migration->count;
	json_t *steps = json_array();

	while (end > 0 && (!is_sent(task, end - 1) || migration->statements[end - 1].setting))
		end--;
	for (size_t i = 0; i < end; i++) {
		if (!is_sent(task, i))
			continue;
		if (json_array_append_new(steps, make_step(task, i, i + 1 == end)) != 0) {
			json_decref(steps);
			return NULL;
		}
		/* A scan for orphans before and after it may take as long as the statement. */
		*total_ms += MAX(3 * migration->statements[i].timeout_ms, default_ms);
		*total_ms = MIN(*total_ms, LONGEST_WAIT_MS);
	}
	return steps;
}

int64_t
up_request_size(const struct task *task)
{
	int64_t total_ms = 0;
	json_auto_t *steps = make_steps(task, 0, &total_ms);

	return (int64_t)(json_dumpb(steps, NULL, 0, JSON_COMPACT) +
	    2 * strlen(task->migration->name) + ENVELOPE_SIZE);
}

/* 0 if there is no such step. */
static int
step_line(const struct task *task, int64_t step)
{
	for (size_t i = 0; step >= 0 && i < task->migration->count; i++)
		if (is_sent(task, i) && step-- == 0)
			return task->migration->statements[i].line;
	return 0;
}

/* The line of the statement at which the query ended, or 0 if the failure is not a statement's. */
static int
failed_line(const struct task *task, const struct mgc_outcome *outcome, size_t steps)
{
	int64_t step = outcome->receipt.statement_index;

	if (outcome->kind == MGC_REFUSED || visit_server_unusable(outcome) ||
	    outcome_has_code(outcome, MG_REQUEST_BODY_TOO_LARGE) ||
	    outcome_has_code(outcome, MG_MIGRATION_REFUSED))
		return 0;
	/* The further commits of a resumed backfill are numbered after the final row's. */
	if (step > (int64_t)steps && task->backfilling && task->done > 0)
		return task->migration->statements[task->done - 1].line;
	return step < (int64_t)steps ? step_line(task, step) : 0;
}

/* The server gives a place inside the statement, which the line in the file replaces. */
static void
locate_failure(struct visitor *visitor, int line)
{
	static const char words[] = " at line ";
	char *place = NULL, *end;
	long inside;

	visitor->visit->line = line;
	for (char *at = visitor->outcome.message; (at = strstr(at, words)) != NULL; at++)
		place = at;
	if (line == 0 || place == NULL)
		return;
	inside = strtol(place + strlen(words), &end, 10);
	if (inside > 0 && inside < INT_MAX - line &&
	    strncmp(end, ", column ", strlen(", column ")) == 0) {
		visitor->visit->line += (int)inside - 1;
		*place = '\0';
	}
}

/* The visit's plan is no guess: it is where the tenant started from. */
static void
confirm_start(struct upgrade *upgrade)
{
	struct visit *visit = upgrade->visitor->visit;

	if (upgrade->start != NULL)
		return;
	upgrade->start = visit->plan;
	visit->from = visit->version = visit->plan->version;
	visit_usual(upgrade->visitor->run, visit->plan);
}

/* Takes the answer. */
static enum progress
take_answer(struct upgrade *upgrade, json_t *answer)
{
	struct visitor *visitor = upgrade->visitor;
	const char *state = mg_json_cstring(json_object_get(answer, "state"));
	enum progress progress = PROGRESS_MADE;

	if (!mgc_id_parse(mg_json_cstring(json_object_get(answer, "session_id")), upgrade->kept))
		*upgrade->kept = '\0';
	if (answer == NULL)
		return PROGRESS_FAILED;
	if (state == NULL || json_is_true(json_object_get(answer, "stale")))
		progress = visit_learn(visitor, answer) ? PROGRESS_STALE : PROGRESS_FAILED;
	if (progress != PROGRESS_FAILED) {
		confirm_start(upgrade);
		snprintf(upgrade->state.text, sizeof upgrade->state.text, "%s", state);
	}
	json_decref(answer);
	return progress;
}

static bool
set_flag(json_t *body, const char *name, bool value)
{
	return !value || json_object_set_new(body, name, json_true()) == 0;
}

/* What follows the request: "hold", "keep", "checkpoint", or NULL. Takes the steps. */
static json_t *
make_body(const struct upgrade *upgrade, const struct task *task, json_t *steps, const char *then)
{
	const struct migration *migration = task->migration;
	json_t *body = json_pack("{ss* ss ss? ss so sI so}", "session_id",
	    *upgrade->kept != '\0' ? upgrade->kept : NULL, "state", upgrade->state.text, "version",
	    migration->undoes ? task->recorded : migration->version, "name", migration->name,
	    "checksum", mg_json_id(&migration->checksum), "statements",
	    (json_int_t)migration->count, "steps", steps);

	if (set_flag(body, then, then != NULL) && set_flag(body, "down", migration->undoes) &&
	    set_flag(body, "double_quoted_strings", migration->double_quoted_strings) &&
	    set_flag(body, "allow_broken", migration->allow_broken) &&
	    set_flag(body, "restart", task->restarts) &&
	    set_flag(body, "warn", upgrade->visitor->run->dry_run) &&
	    (migration->batch_table == NULL ||
		json_object_set_new(
		    body, "batch", make_batch(migration->batch_table, migration, 0)) == 0))
		return body;
	json_decref(body);
	return NULL;
}

/* The worker reads the epoch under the turn, so no other commit lies between it and the run's. */
static void
note_epoch(struct upgrade *upgrade, const json_t *answer)
{
	const struct mgc_receipt *receipt = &upgrade->visitor->outcome.receipt;
	struct visit *visit = upgrade->visitor->visit;
	bool committed = receipt->committed == MGC_COMMITTED_YES;

	if (upgrade->changed || upgrade->visitor->run->dry_run)
		return;
	visit_note_epoch(visit, answer);
	if (answer == NULL && committed && receipt->committed_statements == 1)
		visit->epoch = (int64_t)receipt->last_commit_epoch - 1;
	upgrade->changed =
	    committed || (answer != NULL && json_object_get(answer, "stale") == NULL);
}

static void
note_warnings(struct visit *visit, const struct task *task, const json_t *answer)
{
	json_t *warning, *step;
	size_t i;

	json_array_foreach(json_object_get(answer, "warnings"), i, warning) {
		step = json_object_get(warning, "step");
		report_warning(visit, task->migration->name,
		    step != NULL ? step_line(task, json_integer_value(step)) : 0, warning);
	}
}

/* Gives the answer's range, if it has one and "range" is not NULL. */
static enum progress
post_apply(struct upgrade *upgrade, struct task *task, const char *then, json_t **range)
{
	struct visitor *visitor = upgrade->visitor;
	int64_t total_ms = 0;
	json_t *steps = make_steps(task, visitor->run->timeout_ms, &total_ms);
	size_t count = json_array_size(steps);
	const struct mgc_receipt *receipt = &visitor->outcome.receipt;
	json_t *answer =
	    visit_post(visitor, MG_MIGRATE_APPLY, make_body(upgrade, task, steps, then), total_ms);
	json_t *backfill = json_object_get(answer, "backfill");
	enum progress progress;

	if (answer == NULL)
		locate_failure(visitor, failed_line(task, &visitor->outcome, count));
	if (receipt->committed == MGC_COMMITTED_YES)
		confirm_start(upgrade);
	/* Stopped after the commit of its final row, the migration is applied all the same. */
	upgrade->committed = answer == NULL && receipt->committed == MGC_COMMITTED_YES &&
	    receipt->last_commit_statement_index == (int64_t)count &&
	    task->migration->batch_table == NULL;
	note_epoch(upgrade, answer);
	note_warnings(visitor->visit, task, answer);
	if (range != NULL)
		*range = json_incref(json_object_get(answer, "range"));
	if (backfill == NULL)
		return take_answer(upgrade, answer);
	task->done = MIN((size_t)json_integer_value(json_object_get(backfill, "statements")),
	    task->migration->count);
	task->backfilling = true;
	task->restarts = false;
	event_backfill(visitor->run, visitor->visit, task->migration->name, backfill);
	progress = take_answer(upgrade, answer);
	return progress == PROGRESS_MADE ? PROGRESS_PART : progress;
}

/* After an answer. A server that gives no epoch ignores "down" and "batch", and would record as
 * applied what is not. */
static bool
server_can(struct visitor *visitor, const char *what)
{
	return visitor->visit->epoch != EPOCH_UNKNOWN ||
	    visit_refuse(visitor, "its server is too old to %s; upgrade mgd first", what);
}

/* The server does not see the code's queries as the migration's, so its time is taken here. */
static bool
call_code(struct visitor *visitor, const struct migration *migration, const json_t *range)
{
	int64_t started_ns = mg_now_ns(), took_ms;
	json_t *warning;

	if (migration->batch_table != NULL && range == NULL)
		return true;
	if (!event_call(visitor->run, visitor->visit, migration, range, visitor->session,
		&visitor->outcome))
		return false;
	took_ms = (mg_now_ns() - started_ns) / MG_NS_PER_MS;
	if (visitor->run->dry_run && took_ms >= MG_LONG_WRITE_MS) {
		warning = json_pack("{ss sI}", "kind", MG_WARNING_LONG, "ms", (json_int_t)took_ms);
		report_warning(visitor->visit, migration->name, 0, warning);
		json_decref(warning);
	}
	return true;
}

static enum progress
apply_part(struct upgrade *upgrade, struct task *task, const char *then)
{
	struct visitor *visitor = upgrade->visitor;
	enum progress progress;
	json_t *range = NULL;

	if (!task->migration->in_code)
		return post_apply(upgrade, task, then, NULL);
	progress = post_apply(upgrade, task, "hold", &range);
	if (progress == PROGRESS_MADE && task->migration->batch_table != NULL &&
	    !server_can(visitor, "run a backfill"))
		progress = PROGRESS_FAILED;
	if (progress == PROGRESS_MADE && !call_code(visitor, task->migration, range))
		progress = PROGRESS_FAILED;
	json_decref(range);
	if (progress != PROGRESS_MADE ||
	    (progress = post_apply(upgrade, task, then, NULL)) != PROGRESS_STALE)
		return progress;
	visit_refuse(visitor, "its transaction was rolled back before its code had ended");
	return PROGRESS_FAILED;
}

static enum progress
apply(struct upgrade *upgrade, struct task task, bool last)
{
	struct visitor *visitor = upgrade->visitor;
	const char *then = !last ? "keep" : visitor->run->dry_run ? NULL : "checkpoint";
	enum progress progress;

	while ((progress = apply_part(upgrade, &task, then)) == PROGRESS_PART)
		continue;
	event_backfill(visitor->run, visitor->visit, NULL, NULL);
	return progress;
}

static void
count_applied(struct visitor *visitor, const struct task *task, int64_t took_ns)
{
	const struct migration *migration = task->migration;
	struct mgc_migrate *run = visitor->run;
	struct file_times *times = &run->times[task->index];
	struct visit *visit = visitor->visit;

	visit->applied++;
	if (migration->undoes)
		visit->version = task->leaves;
	else if (migration->version != NULL &&
	    (visit->version == NULL ||
		set_compare(&run->set, migration->version, visit->version) > 0))
		visit->version = migration->version;
	pthread_mutex_lock(&run->lock);
	times->tenants++;
	times->total_ns += took_ns;
	if (took_ns >= times->longest_ns) {
		times->longest_ns = took_ns;
		times->slowest = visit->tenant;
	}
	pthread_mutex_unlock(&run->lock);
}

/* For when the file that was to come next turns out not to be needed. */
static void
release_worker(struct upgrade *upgrade)
{
	char path[sizeof "/sessions/" + MGC_ID_SIZE];
	struct mgc_outcome ignored; /* the session would time out */

	if (*upgrade->kept == '\0')
		return;
	snprintf(path, sizeof path, "/sessions/%s", upgrade->kept);
	mgc_call(upgrade->visitor->tenant,
	    &(struct mgc_call){ .method = "DELETE", .path = path, .timeout_ms = RELEASE_MS }, NULL,
	    &ignored);
	*upgrade->kept = '\0';
}

/* Code needs a session for its queries, and a dry run one to move to the copy. */
static bool
open_session(struct upgrade *upgrade, const struct plan *plan)
{
	struct visitor *visitor = upgrade->visitor;
	bool dry_run = visitor->run->dry_run, needed = dry_run;
	json_t *answer;

	for (size_t i = 0; i < plan->count; i++)
		needed |= plan->tasks[i].migration->in_code;
	if (plan->count == 0 || needed)
		release_worker(upgrade);
	if (visitor->session != NULL || !needed)
		return true;
	if ((visitor->session = mgc_session(visitor->tenant, &visitor->outcome)) == NULL)
		return false;
	if (!dry_run)
		return true;
	answer = visit_post(visitor, MG_MIGRATE_COPY, json_object(), LONGEST_WAIT_MS);
	json_decref(answer);
	return answer != NULL;
}

static enum progress
carry_out(struct upgrade *upgrade, const struct plan *plan)
{
	struct visitor *visitor = upgrade->visitor;
	struct visit *visit = visitor->visit;

	if ((visitor->run->goal.down && !server_can(visitor, "undo a migration")) ||
	    !open_session(upgrade, plan))
		return PROGRESS_FAILED;
	for (size_t i = 0; i < plan->count; i++) {
		const struct task *task = &plan->tasks[i];
		int64_t started_ns = mg_now_ns();
		enum progress progress = apply(upgrade, *task, i + 1 == plan->count);

		if (progress == PROGRESS_MADE || upgrade->committed)
			count_applied(visitor, task, mg_now_ns() - started_ns);
		if (progress == PROGRESS_FAILED && upgrade->committed && i + 1 == plan->count)
			break;
		if (progress == PROGRESS_FAILED)
			visit->file = task->migration->name;
		if (progress != PROGRESS_MADE)
			return progress;
	}
	if (json_array_size(plan->acceptances) == 0)
		return PROGRESS_MADE;
	return take_answer(upgrade,
	    visit_post(visitor, MG_MIGRATE_RECORD,
		json_pack("{ss sO}", "state", upgrade->state.text, "rows", plan->acceptances), 0));
}

static void
advise(struct mgc_outcome *outcome, const char *advice)
{
	size_t length = strlen(outcome->message);

	snprintf(outcome->message + length, sizeof outcome->message - length, "; %s", advice);
}

static enum progress
attempt(struct upgrade *upgrade)
{
	struct visitor *visitor = upgrade->visitor;
	const struct plan *plan = visitor->visit->plan;
	bool midway = upgrade->start != NULL && upgrade->start != plan;
	enum progress progress = carry_out(upgrade, plan);

	/* If another run is ahead on this tenant, the ledger is new after each file. */
	if (progress == PROGRESS_STALE && midway)
		visit_forget(visitor->run, plan);
	if (progress != PROGRESS_FAILED ||
	    !outcome_has_code(&visitor->outcome, MG_REQUEST_BODY_TOO_LARGE))
		return progress;
	if (upgrade->start != NULL) {
		advise(&visitor->outcome, "split the file, or raise that setting");
		return PROGRESS_FAILED;
	}
	/* The guess was never compared with the ledger, so the tenant may not need that file. */
	visitor->visit->file = NULL;
	return take_answer(upgrade, visit_read(visitor, false)) == PROGRESS_FAILED ? PROGRESS_FAILED
										   : PROGRESS_STALE;
}

bool
up_refuse(struct visitor *visitor)
{
	const struct plan *plan = visitor->visit->plan;

	visitor->visit->file = plan->refused;
	if (plan->stops != NULL)
		batch_stop(visitor->run, plan->stops);
	return visit_refuse(visitor, "%s", plan->refusal.message);
}

/* A file that commits in parts may fail without an answer, and so without the epoch before it. */
static bool
may_guess(const struct plan *guess)
{
	return guess != NULL && plan_has_work(guess) &&
	    (guess->count == 0 ||
		!(guess->tasks[0].migration->no_transaction || guess->tasks[0].backfilling));
}

/* Of a tenant that has nothing left to do. A run never goes the other way. */
static enum result
result_of(const struct mgc_migrate *run, const struct visit *visit)
{
	int order;

	if (visit->applied > 0)
		return RESULT_MIGRATED;
	if (run->to == NULL)
		return RESULT_CURRENT;
	order =
	    visit->version != NULL ? set_compare(&run->set, visit->version, run->to->version) : -1;
	return order > 0 ? RESULT_AHEAD : order < 0 ? RESULT_BEHIND : RESULT_CURRENT;
}

bool
up_visit(struct visitor *visitor)
{
	struct visit *visit = visitor->visit;
	const struct plan *guess =
	    visit->plan != NULL ? visit->plan : visit_usual(visitor->run, NULL);
	struct upgrade upgrade = { .visitor = visitor };
	enum progress progress = PROGRESS_STALE;

	if (may_guess(guess) && !visitor->run->dry_run && !visitor->run->goal.down) {
		visit->plan = guess;
		upgrade.state = guess->state;
	} else if (take_answer(&upgrade, visit_read(visitor, false)) == PROGRESS_FAILED) {
		return false;
	}
	/* The ledger is stale again only if another run has moved it on, so this ends. */
	while (progress == PROGRESS_STALE && plan_has_work(visit->plan))
		progress = attempt(&upgrade);
	release_worker(&upgrade);
	if (progress == PROGRESS_FAILED)
		return false;
	if (visit->plan->refusal.code != MG_OK)
		return up_refuse(visitor);
	visit->result = result_of(visitor->run, visit);
	return true;
}
