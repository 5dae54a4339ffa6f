#include "tools/libmg/migrate/plan.h"

#include <stdarg.h>
#include <stdlib.h>

#include "protocol/api/json.h"
#include "protocol/api/migration.h"

struct row {
	const char *kind, *version, *name, *checksum;
	json_int_t statements;
};

struct planner {
	const struct goal *goal;
	struct plan *plan;
	bool *matches; /* for each migration: the ledger knows it by its present text */
	bool ahead; /* the ledger has a version beyond the last migration */
	struct task resumed;
};

/* The first refusal stands, but one of an edited text comes before the others. */
__attribute__((format(printf, 4, 5))) static void
refuse(struct plan *plan, const char *name, bool changed, const char *format, ...)
{
	va_list args;

	if (plan->refusal.code != MG_OK && (plan->changed || !changed))
		return;
	plan->refusal.code = MG_MIGRATION_REFUSED;
	plan->refused = name;
	plan->changed = changed;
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

static void
take_partial(struct planner *planner, const struct row *row, const struct migration *migration)
{
	const struct goal *goal = planner->goal;
	size_t done = (size_t)row->statements;

	planner->plan->partial = row->name;
	if (migration == NULL) {
		refuse(planner->plan, row->name, false,
		    "it is partly applied, and is not among the migrations; put it back");
		return;
	}
	planner->resumed = (struct task){ migration, done };
	if (done <= migration->count &&
	    same_checksum(row->checksum, migration_checksum(migration, done)))
		return;
	if (migration->version == NULL)
		planner->resumed.done = 0;
	else if (done > migration->count || !goal->accepted[migration - goal->set->all])
		refuse(planner->plan, migration->name, false,
		    "its first %zu statements were applied, and have changed since; put them back, or "
		    "go on after them with --accept-changed %s",
		    done, migration->version);
}

static void
take_missing(struct planner *planner, const struct row *row)
{
	const struct migration_set *set = planner->goal->set;

	if (set->versioned == 0 ||
	    set_compare(set, row->version, set->all[set->versioned - 1].version) > 0)
		planner->ahead = true;
	else if (!planner->goal->allow_missing)
		refuse(planner->plan, row->name, false,
		    "it was applied, but is not among the migrations; put it back, or go on without it "
		    "with --allow-missing");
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

	if (strcmp(row->kind, MG_ROW_PARTIAL) == 0) {
		take_partial(planner, row, migration);
		return;
	}
	if (version != NULL &&
	    (plan->version == NULL || set_compare(set, version, plan->version) > 0))
		plan->version = version;
	if (migration == NULL) {
		if (row->version != NULL)
			take_missing(planner, row);
		return;
	}
	index = (size_t)(migration - set->all);
	same = same_checksum(row->checksum, migration->checksum);
	/* Only a repeatable migration's last text counts. */
	planner->matches[index] = same || (row->version != NULL && planner->matches[index]);
	if (strcmp(row->kind, MG_ROW_ACCEPTED) != 0)
		plan->ran[index] = same ? PLAN_PRESENT_TEXT : row->checksum;
}

static bool
take_rows(struct planner *planner, const json_t *rows)
{
	json_t *given;
	size_t i;

	json_array_foreach(rows, i, given) {
		struct row row = { .version = mg_json_cstring(json_object_get(given, "version")),
			.checksum = mg_json_cstring(json_object_get(given, "checksum")) };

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
		return json_array_append_new(
			   planner->plan->acceptances, plan_row(MG_ROW_ACCEPTED, migration)) == 0;
	refuse(planner->plan, migration->name, true,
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
		refuse(plan, migration->name, false,
		    "it is not applied, but a later version is; give it a newer version, or apply it "
		    "now with --allow-out-of-order");
	plan->tasks[plan->count++] = (struct task){ migration, 0 };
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

	if (strcmp(plan->state.text, MG_LEDGER_UNMANAGED) == 0)
		refuse(plan, NULL, false, MG_UNMANAGED_MESSAGE);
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
		plan->texts = json_array();
		plan->ran = calloc(count, sizeof *plan->ran);
		plan->tasks = calloc(count, sizeof *plan->tasks);
		plan->acceptances = json_array();
		ok = plan->ran != NULL && plan->tasks != NULL && plan->acceptances != NULL &&
		    json_is_array(rows) && take_rows(&planner, rows) && decide(&planner) &&
		    keep_texts(plan, goal->set);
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
