/* tools/libmg/migrate/plan.h: what one ledger says, and what is left to do for it.
 * Ownership: a plan's content never changes, and it serves every tenant whose ledger is in that
 * state. It borrows the migrations. */
#pragma once
#include "tools/libmg/migrate/source/set.h"

#define PLAN_PRESENT_TEXT ""

/* What the operator asked for. */
struct goal {
	const struct migration_set *set;
	size_t end; /* of the migrations to apply, or to keep */
	bool down;
	char **no_down; /* if down, for each migration: why it cannot be undone, or NULL */
	bool *accepted; /* for each migration: its text may differ from the one that was run */
	bool allow_out_of_order, allow_missing;
};

struct task {
	const struct migration *migration; /* what to run: one of the set, or its down */
	size_t index; /* in the set */
	size_t done; /* statements that have committed */
	bool backfilling; /* the last of those has ranges left */
	bool restarts; /* a repeatable migration has changed, so its backfill's position is void */
	/* Going down: the version as the ledger spells it, and the highest that is left. */
	const char *recorded, *leaves;
};

struct plan {
	struct mg_id_text state;
	json_t *texts; /* owns the strings below */
	int64_t holders; /* the run's count of the visits that have learnt it */
	const char *version; /* the highest that is applied, or NULL */
	const char *partial; /* the name of a partly applied migration, or NULL */
	/* For each migration, the text that was run: NULL, PLAN_PRESENT_TEXT, or another's
	 * checksum. */
	const char **ran;

	struct task *tasks;
	size_t count;
	json_t *acceptances; /* rows to record after the tasks */

	struct mg_error refusal; /* if set, nothing may be applied */
	const char *refused; /* the name of the migration at fault, or NULL */
	const char *stops; /* if the refusal concerns every tenant, the reason to stop the run */
};

/* NULL without memory, or if the rows are not a ledger's. It does not keep them. */
struct plan *plan_new(const struct goal *, const char *state, json_t *rows);
void plan_free(struct plan *);

static inline bool
plan_has_work(const struct plan *plan)
{
	return plan->refusal.code == MG_OK &&
	    (plan->count > 0 || json_array_size(plan->acceptances) > 0);
}

static inline bool
plan_ran_another(const struct plan *plan, size_t index)
{
	return plan->ran[index] != NULL && strcmp(plan->ran[index], PLAN_PRESENT_TEXT) != 0;
}

/* A ledger row for a migration that is not run. */
json_t *plan_row(const char *kind, const struct migration *);
