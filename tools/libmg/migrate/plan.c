#include "tools/libmg/migrate/plan.h"

#include <stdarg.h>
#include <stdlib.h>

#include "protocol/api/json.h"
#include "protocol/api/migration.h"

struct row {
	const char *kind, *version, *name, *checksum;
	json_int_t statements;
	bool backfill;
};

struct planner {
	const struct goal *goal;
	struct plan *plan;
	bool *matches; /* for each migration: the ledger knows it by its present text */
	bool ahead; /* the ledger has a version beyond the last migration */
	struct task resumed;
	const char *kept; /* the highest version that going down leaves */
};

/* The first refusal stands, but one that stops the run comes before the others. */
__attribute__((format(printf, 4, 5))) static void
refuse(struct plan *plan, const char *name, const char *stops, const char *format, ...)
{
	va_list args;

	if (plan->refusal.code != MG_OK && (plan->stops != NULL || stops == NULL))
		return;
	plan->refusal.code = MG_MIGRATION_REFUSED;
	plan->refused = name;
	plan->stops = stops;
	va_start(args, format);
	vsnprintf(plan->refusal.message, sizeof plan->refusal.message, format, args);
	va_end(args);
}

static bool
same_checksum(const char *text, struct mg_id checksum)
{
	return strcmp(text, mg_id_format(&checksum).text) == 0;
}

json_t *
plan_row(const char *kind, const struct migration *migration)
{
	return json_pack("{ss ss ss so}", "kind", kind, "version", migration->version, "name",
	    migration->name, "checksum", mg_json_id(&migration->checksum));
}

static bool
is_undone(const struct goal *goal, const struct migration *migration)
{
	return goal->down && migration->version != NULL &&
	    (size_t)(migration - goal->set->all) >= goal->end;
}

/* NULL, with a refusal, if it has none. */
static const struct migration *
find_down(struct planner *planner, const struct migration *migration)
{
	const char *why = planner->goal->no_down[migration - planner->goal->set->all];

	if (why != NULL)
		refuse(planner->plan, NULL, "no_down", "%s", why);
	return why == NULL ? migration->down : NULL;
}

/* What the partial row is a part of; or NULL if this run is not to go on with it. */
static const struct migration *
find_resumed(struct planner *planner, const struct row *row, const struct migration *migration)
{
	bool undoing = strcmp(row->kind, MG_ROW_REVERTING) == 0;
	bool to_undo = is_undone(planner->goal, migration);

	if (undoing && to_undo)
		return find_down(planner, migration);
	if (!undoing && !planner->goal->down)
		return migration;
	/* A down is written for the whole file, and could undo what was never done. */
	refuse(planner->plan, migration->name, NULL,
	    "it is partly %s; finish it with \"mgctl migrate %s\" first",
	    undoing ? "undone" : "applied", undoing ? "down" : "up");
	return NULL;
}

static void
take_partial(struct planner *planner, const struct row *row, const struct migration *migration)
{
	const struct goal *goal = planner->goal;
	size_t done = (size_t)row->statements, index;

	planner->plan->partial = row->name;
	if (migration == NULL) {
		refuse(planner->plan, row->name, NULL,
		    "it is partly applied, and is not among the migrations; put it back");
		return;
	}
	index = (size_t)(migration - goal->set->all);
	if ((migration = find_resumed(planner, row, migration)) == NULL)
		return;
	planner->resumed = (struct task){ migration, index, done, .backfilling = row->backfill };
	if (done <= migration->count &&
	    same_checksum(row->checksum, migration_checksum(migration, done)))
		return;
	if (migration->version == NULL)
		planner->resumed = (struct task){ migration, index, .restarts = row->backfill };
	else if (done > migration->count || !goal->accepted[index])
		refuse(planner->plan, migration->name, NULL,
		    "its first %zu statements were applied, and have changed since; put them back, or "
		    "go on after them with --accept-changed %s",
		    done, migration->version);
}

static void
take_missing(struct planner *planner, const struct row *row)
{
	const struct migration_set *set = planner->goal->set;
	const struct goal *goal = planner->goal;

	if (goal->down &&
	    (goal->end == 0 || set_compare(set, row->version, set->all[goal->end - 1].version) > 0))
		refuse(planner->plan, row->name, "no_down",
		    "it was applied, but is not among the migrations, so it cannot be undone; put it back");
	else if (set->versioned == 0 ||
	    set_compare(set, row->version, set->all[set->versioned - 1].version) > 0)
		planner->ahead = true;
	else if (!planner->goal->allow_missing)
		refuse(planner->plan, row->name, NULL,
		    "it was applied, but is not among the migrations; put it back, or go on without it "
		    "with --allow-missing");
}

static void
keep_highest(const struct migration_set *set, const char **highest, const char *version)
{
	if (version != NULL && (*highest == NULL || set_compare(set, version, *highest) > 0))
		*highest = version;
}

static void
take_row(struct planner *planner, const struct row *row)
{
	const struct migration_set *set = planner->goal->set;
	const struct migration *migration = set_find(set, row->version, row->name);
	const char *version = migration != NULL ? migration->version : row->version;
	struct plan *plan = planner->plan;
	size_t index;
	bool same;

	if (strcmp(row->kind, MG_ROW_PARTIAL) == 0 || strcmp(row->kind, MG_ROW_REVERTING) == 0) {
		take_partial(planner, row, migration);
		return;
	}
	keep_highest(set, &plan->version, version);
	if (migration == NULL || !is_undone(planner->goal, migration))
		keep_highest(set, &planner->kept, version);
	if (migration == NULL) {
		if (row->version != NULL)
			take_missing(planner, row);
		return;
	}
	index = (size_t)(migration - set->all);
	same = same_checksum(row->checksum, migration->checksum);
	/* Only a repeatable migration's last text counts. */
	planner->matches[index] = same || (row->version != NULL && planner->matches[index]);
	if (strcmp(row->kind, MG_ROW_ACCEPTED) == 0)
		return;
	if (is_undone(planner->goal, migration) && plan->ran[index] == NULL)
		plan->tasks[plan->count++] =
		    (struct task){ find_down(planner, migration), index, .recorded = row->version };
	plan->ran[index] = same ? PLAN_PRESENT_TEXT : row->checksum;
}

static bool
take_rows(struct planner *planner, const json_t *rows)
{
	json_t *given;
	size_t i;

	json_array_foreach(rows, i, given) {
		struct row row = { .version = mg_json_cstring(json_object_get(given, "version")),
			.checksum = mg_json_cstring(json_object_get(given, "checksum")),
			.backfill = json_is_true(json_object_get(given, "backfill")) };

		if (json_unpack(given, "{ss ss sI}", "kind", &row.kind, "name", &row.name,
			"statements", &row.statements) != 0)
			return false;
		if (strcmp(row.kind, MG_ROW_ORIGIN) == 0)
			continue;
		if (row.checksum == NULL)
			return false;
		take_row(planner, &row);
	}
	return true;
}

static bool
judge_applied(struct planner *planner, size_t index)
{
	const struct migration *migration = &planner->goal->set->all[index];

	if (planner->matches[index])
		return true;
	if (planner->goal->accepted[index])
		return planner->goal->down ||
		    json_array_append_new(
			planner->plan->acceptances, plan_row(MG_ROW_ACCEPTED, migration)) == 0;
	refuse(planner->plan, migration->name, "changed",
	    "it has changed since it was applied; put it back, or let the new text stand for the old "
	    "with --accept-changed %s",
	    migration->version);
	return true;
}

static void
judge_pending(struct planner *planner, const struct migration *migration)
{
	const struct goal *goal = planner->goal;
	struct plan *plan = planner->plan;
	const struct migration *resumed = planner->resumed.migration;
	const char *newest = plan->version;

	if (migration == resumed)
		return;
	if (resumed != NULL && resumed->version != NULL &&
	    (newest == NULL || set_compare(goal->set, resumed->version, newest) > 0))
		newest = resumed->version;
	if (migration->version != NULL && newest != NULL && !goal->allow_out_of_order &&
	    set_compare(goal->set, migration->version, newest) < 0)
		refuse(plan, migration->name, NULL,
		    "it is not applied, but a later version is; give it a newer version, or apply it "
		    "now with --allow-out-of-order");
	plan->tasks[plan->count++] =
	    (struct task){ migration, .index = (size_t)(migration - goal->set->all) };
}

/* The checkpoint that the tenant started from, or is to start from; or NULL. */
static const struct migration *
find_checkpoint(const struct planner *planner)
{
	const struct migration *all = planner->goal->set->all, *last = NULL;
	const struct migration *resumed = planner->resumed.migration;

	for (size_t i = 0; i < planner->goal->set->versioned; i++) {
		if (planner->plan->ran[i] != NULL || (resumed != NULL && resumed == &all[i]))
			return all[i].checkpoint ? &all[i] : NULL;
		if (all[i].checkpoint && i < planner->goal->end)
			last = &all[i];
	}
	return planner->plan->version == NULL ? last : NULL;
}

static bool
decide(struct planner *planner)
{
	const struct goal *goal = planner->goal;
	const struct migration *all = goal->set->all, *resumed = planner->resumed.migration;
	const struct migration *checkpoint = find_checkpoint(planner);
	struct plan *plan = planner->plan;

	if (resumed != NULL && (size_t)(resumed - all) < goal->end)
		plan->tasks[plan->count++] = planner->resumed;
	for (size_t i = checkpoint != NULL ? (size_t)(checkpoint - all) : 0; i < goal->set->count;
	     i++) {
		if (all[i].version != NULL && plan->ran[i] != NULL) {
			if (!judge_applied(planner, i))
				return false;
		} else if (i < goal->end && !planner->matches[i] &&
		    (!all[i].checkpoint || &all[i] == checkpoint) &&
		    /* An older directory must not put back its older views. */
		    (all[i].version != NULL || !planner->ahead)) {
			judge_pending(planner, &all[i]);
		}
	}
	return true;
}

/* The tasks are in the ledger's order. What was applied last is undone first. */
static bool
decide_down(struct planner *planner)
{
	const struct migration_set *set = planner->goal->set;
	struct plan *plan = planner->plan;
	struct task *tasks = plan->tasks;

	for (size_t i = 0; i < plan->count; i++) {
		const struct migration *migration = &set->all[tasks[i].index];

		judge_applied(planner, tasks[i].index);
		if (migration->checkpoint && planner->goal->end > 0)
			refuse(plan, migration->name, NULL,
			    "the tenant began at this checkpoint, and was never at an earlier version");
		if (planner->resumed.migration != NULL &&
		    planner->resumed.index == tasks[i].index) {
			tasks[i].done = planner->resumed.done;
			tasks[i].backfilling = planner->resumed.backfilling;
		}
		tasks[i].leaves = planner->kept;
		keep_highest(set, &planner->kept, migration->version);
	}
	for (size_t i = 0; i < plan->count / 2; i++) {
		struct task first = tasks[i];

		tasks[i] = tasks[plan->count - 1 - i];
		tasks[plan->count - 1 - i] = first;
	}
	return true;
}

static bool
keep_text(struct plan *plan, const char **text)
{
	json_t *copy;

	if (*text == NULL)
		return true;
	if (json_array_append_new(plan->texts, copy = json_string(*text)) != 0)
		return false;
	*text = json_string_value(copy);
	return true;
}

/* Copies the little that it needs of the rows: a run may meet many long ledgers. */
static bool
keep_texts(struct plan *plan, const struct migration_set *set)
{
	for (size_t i = 0; i < set->count; i++)
		if (plan_ran_another(plan, i) && !keep_text(plan, &plan->ran[i]))
			return false;
	for (size_t i = 0; i < plan->count; i++)
		if (!keep_text(plan, &plan->tasks[i].recorded) ||
		    !keep_text(plan, &plan->tasks[i].leaves))
			return false;
	return keep_text(plan, &plan->version) && keep_text(plan, &plan->partial) &&
	    keep_text(plan, &plan->refused);
}

struct plan *
plan_new(const struct goal *goal, const char *state, json_t *rows)
{
	size_t count = goal->set->count + 1;
	struct plan *plan = calloc(1, sizeof *plan);
	struct planner planner = {
		.goal = goal, .plan = plan, .matches = calloc(count, sizeof(bool))
	};
	bool ok = plan != NULL && planner.matches != NULL;

	if (ok) {
		snprintf(plan->state.text, sizeof plan->state.text, "%s", state);
		if (strcmp(state, MG_LEDGER_UNMANAGED) == 0)
			refuse(plan, NULL, NULL, MG_UNMANAGED_MESSAGE);
		plan->texts = json_array();
		plan->ran = calloc(count, sizeof *plan->ran);
		plan->tasks = calloc(count, sizeof *plan->tasks);
		plan->acceptances = json_array();
		ok = plan->ran != NULL && plan->tasks != NULL && plan->acceptances != NULL &&
		    json_is_array(rows) && take_rows(&planner, rows) &&
		    (goal->down ? decide_down : decide)(&planner) && keep_texts(plan, goal->set);
	}
	free(planner.matches);
	if (ok)
		return plan;
	plan_free(plan);
	return NULL;
}

void
plan_free(struct plan *plan)
{
	if (plan == NULL)
		return;
	json_decref(plan->texts);
	json_decref(plan->acceptances);
	free(plan->ran);
	free(plan->tasks);
	free(plan);
}
