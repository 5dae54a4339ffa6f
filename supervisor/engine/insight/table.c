#include "supervisor/engine/insight/table.h"

#include <stdlib.h>
#include <sys/param.h>

#include "supervisor/engine/insight/collect.h"

#define TENANT_BYTES (512 << 10)
#define ALL_BYTES (32 << 20)
#define EVICTED_PART 4 /* of a tenant's statements go at once, so that sorting them is rare */

/* Plans of new statements are rationed, since a tenant may send nothing else. */
#define PLANS_AT_ONCE 64
#define NS_PER_PLAN (100 * MG_NS_PER_MS)
/* Outside the ration, a statement earns a plan with this much time; or, if it has one that may
 * still be right, with that much and once that plan is so old. */
#define FIRST_PLAN_COST_NS (20 * MG_NS_PER_MS)
#define NEXT_PLAN_COST_NS (500 * MG_NS_PER_MS)
#define PLAN_AGE_NS (10 * MG_NS_PER_S)

struct insights {
	struct tenant *tenant;
	size_t count, bytes;
	/* What the last one to go had cost. A new statement counts as having cost that already, so
	 * what was costly long ago gives way in the end. */
	uint64_t floor_ns;
	uint64_t schema_changes;
	uint64_t edition; /* of known; no other table's has ever been the same */
	int64_t ration_ns; /* there is a plan for each NS_PER_PLAN since then */
	TAILQ_ENTRY(insights) link;
	uint32_t known[MG_TALLY_KNOWN]; /* as a tally has them, in the order of the entries */
	struct insight *entries[MG_TALLY_KNOWN];
};

struct all_insights {
	TAILQ_HEAD(, insights) tables; /* the least recently used first */
	size_t bytes;
	uint64_t editions;
};

struct all_insights *
all_insights_new(void)
{
	struct all_insights *all = calloc(1, sizeof *all);

	if (all != NULL)
		TAILQ_INIT(&all->tables);
	return all;
}

static void
count_bytes(struct insights *table, ssize_t bytes)
{
	table->bytes += (size_t)bytes;
	table->tenant->engine->insights->bytes += (size_t)bytes;
}

static void
drop_last(struct insights *table)
{
	struct insight *insight = table->entries[--table->count];

	count_bytes(table, -(ssize_t)(sizeof *insight + insight->text_size));
	free(insight->sql);
	free(insight);
}

void
insights_clear(struct tenant *tenant)
{
	struct insights *table = tenant->insights;

	if (table == NULL)
		return;
	while (table->count > 0)
		drop_last(table);
	count_bytes(table, -(ssize_t)sizeof *table);
	TAILQ_REMOVE(&tenant->engine->insights->tables, table, link);
	tenant->insights = NULL;
	free(table);
}

static bool
has_earned_plan(const struct insight *insight)
{
	uint64_t since_ns = insight->cost.ns - insight->planned_cost_ns;

	if (!insight->planned || insight->outdated)
		return since_ns >= FIRST_PLAN_COST_NS;
	return since_ns >= NEXT_PLAN_COST_NS &&
	    insight->last_ns - insight->planned_ns >= PLAN_AGE_NS;
}

static void
update_known(struct insights *table, size_t place)
{
	const struct insight *insight = table->entries[place];

	table->edition = ++table->tenant->engine->insights->editions;
	table->known[place] = mg_known_tag(insight->cost.fingerprint) |
	    (insight->planned_ns == 0 || insight->outdated ? MG_KNOWN_MAY_PLAN : 0) |
	    (has_earned_plan(insight) ? MG_KNOWN_MUST_PLAN : 0);
}

static uint64_t
worth(const struct insight *insight)
{
	return insight->running ? UINT64_MAX : insight->head_start_ns + insight->cost.ns;
}

static int
by_worth(const void *left, const void *right)
{
	uint64_t a = worth(*(struct insight *const *)left),
		 b = worth(*(struct insight *const *)right);

	return (a < b) - (a > b);
}

static void
keep_running(void *tenant, const struct mg_cost *cost)
{
	struct insight *insight = insights_find(tenant, cost->fingerprint);

	if (insight != NULL)
		insight->running = true;
}

/* A statement that is running has cost nothing yet, and may be the one that matters. */
static void
evict(struct insights *table)
{
	size_t kept = table->count - table->count / EVICTED_PART - 1;

	collect_each_running(table->tenant, keep_running, table->tenant);
	qsort((void *)table->entries, table->count, sizeof(struct insight *), by_worth);
	if (!table->entries[kept]->running)
		table->floor_ns = MIN(worth(table->entries[kept]), INT64_MAX);
	table->edition = ++table->tenant->engine->insights->editions;
	while (table->count > kept)
		drop_last(table);
	for (size_t place = 0; place < kept; place++) {
		table->entries[place]->running = false;
		update_known(table, place);
	}
}

/* The tenant's table, with room for one more insight and its texts. */
static struct insights *
table_with_room(struct tenant *tenant)
{
	const size_t most = sizeof(struct insight) + MG_NOTE_SQL_MAX + MG_NOTE_PLAN_MAX +
	    MG_NOTE_ADVICE_MAX + sizeof "\0\0";
	struct all_insights *all = tenant->engine->insights;
	struct insights *table = tenant->insights;

	if (table == NULL && (table = tenant->insights = calloc(1, sizeof *table)) != NULL) {
		table->tenant = tenant;
		table->schema_changes = tenant->schema_changes;
		table->ration_ns = INT64_MIN;
		count_bytes(table, sizeof *table);
		TAILQ_INSERT_TAIL(&all->tables, table, link);
	}
	while (
	    table != NULL && (table->count == MG_TALLY_KNOWN || table->bytes + most > TENANT_BYTES))
		evict(table);
	for (struct insights *oldest = TAILQ_FIRST(&all->tables), *next;
	     oldest != NULL && all->bytes + most > ALL_BYTES; oldest = next) {
		next = TAILQ_NEXT(oldest, link);
		if (oldest != table)
			insights_clear(oldest->tenant);
	}
	return table;
}

/* The count if it is not there. */
static size_t
place_of(const struct insights *table, uint64_t fingerprint)
{
	uint32_t tag = mg_known_tag(fingerprint);
	size_t place = 0;

	while (place < table->count &&
	    ((table->known[place] & ~(uint32_t)MG_KNOWN_FLAGS) != tag ||
		table->entries[place]->cost.fingerprint != fingerprint))
		place++;
	return place;
}

struct insight *
insights_find(const struct tenant *tenant, uint64_t fingerprint)
{
	const struct insights *table = tenant->insights;
	size_t place = table != NULL ? place_of(table, fingerprint) : 0;

	return table != NULL && place < table->count ? table->entries[place] : NULL;
}

const struct insight *
insights_at(const struct tenant *tenant, size_t place)
{
	const struct insights *table = tenant->insights;

	return table != NULL && place < table->count ? table->entries[place] : NULL;
}

/* Adds it if need be. NULL without memory. */
static struct insight *
take(struct tenant *tenant, uint64_t fingerprint)
{
	struct insight *insight = insights_find(tenant, fingerprint);
	struct insights *table;

	if (insight != NULL || (table = table_with_room(tenant)) == NULL ||
	    (insight = malloc(sizeof *insight)) == NULL)
		return insight;
	*insight = (struct insight){ .cost.fingerprint = fingerprint,
		.last_ns = mg_now_ns(),
		.head_start_ns = table->floor_ns };
	count_bytes(table, sizeof *insight);
	table->entries[table->count] = insight;
	update_known(table, table->count++);
	return insight;
}

/* Returns where the next goes. */
static char *
put_text(char *to, const char *from, size_t length)
{
	*(char *)mempcpy(to, from, length) = '\0';
	return to + length + 1;
}

static void
replace_text(
    struct insights *table, struct insight *insight, const struct mg_note *note, const char *from)
{
	size_t size =
	    (size_t)note->sql_length + note->plan_length + note->advice_length + sizeof "\0\0";
	char *text = malloc(size);

	if (text == NULL)
		return;
	count_bytes(table, (ssize_t)size - (ssize_t)insight->text_size);
	free(insight->sql);
	insight->text_size = size;
	insight->sql = text;
	insight->plan = put_text(insight->sql, from, note->sql_length);
	insight->advice = put_text(insight->plan, from + note->sql_length, note->plan_length);
	put_text(insight->advice, from + note->sql_length + note->plan_length, note->advice_length);
	insight->planned = note->plan == MG_NOTE_PLANNED;
}

void
insights_set_text(struct tenant *tenant, const struct mg_note *note, const char *payload)
{
	struct insights *table = table_with_room(tenant);
	struct insight *insight = table != NULL ? take(tenant, note->cost.fingerprint) : NULL;

	if (insight == NULL)
		return;
	insights_refresh(tenant);
	if (note->plan != MG_NOTE_UNPLANNED || insight->sql == NULL)
		replace_text(table, insight, note, payload);
	if (note->plan != MG_NOTE_UNPLANNED) {
		insight->outdated = false;
		insight->planned_ns = mg_now_ns();
		insight->planned_cost_ns = insight->cost.ns;
		table->ration_ns = MIN(table->ration_ns, insight->planned_ns);
		table->ration_ns = NS_PER_PLAN +
		    MAX(table->ration_ns, insight->planned_ns - PLANS_AT_ONCE * NS_PER_PLAN);
	}
	update_known(table, place_of(table, note->cost.fingerprint));
}

void
insight_add(struct insight *insight, const struct mg_cost *claim)
{
	struct mg_cost *cost = &insight->cost;

	claim_add(&cost->calls, claim->calls);
	claim_add(&cost->errors, claim->errors);
	claim_add(&cost->ns, claim->ns);
	claim_add(&cost->rows, claim->rows);
	claim_add(&cost->rows_read, claim->rows_read);
	claim_add(&cost->rows_written, claim->rows_written);
	cost->max_ns = MAX(cost->max_ns, MIN(claim->max_ns, cost->ns));
	insight->last_ns = mg_now_ns();
}

struct insight *
insights_add(struct tenant *tenant, const struct mg_cost *claim)
{
	struct insight *insight = take(tenant, claim->fingerprint);

	if (insight == NULL)
		return NULL;
	insight_add(insight, claim);
	if (has_earned_plan(insight))
		update_known(tenant->insights, place_of(tenant->insights, claim->fingerprint));
	return insight;
}

void
insights_refresh(struct tenant *tenant)
{
	struct insights *table = tenant->insights;

	if (table == NULL || table->schema_changes == tenant->schema_changes)
		return;
	table->schema_changes = tenant->schema_changes;
	for (size_t place = 0; place < table->count; place++) {
		struct insight *insight = table->entries[place];

		insight->outdated = insight->planned && insight->plan[0] != '\0';
		update_known(table, place);
	}
}

void
insights_offer(struct tenant *tenant, struct mg_tally *tally, int64_t now_ns)
{
	struct all_insights *all = tenant->engine->insights;
	struct insights *table = tenant->insights;

	tally->plans = PLANS_AT_ONCE;
	if (table == NULL) {
		tally->edition = tally->nknown = 0;
		return;
	}
	insights_refresh(tenant);
	if (table->ration_ns > now_ns - PLANS_AT_ONCE * NS_PER_PLAN)
		tally->plans = (uint32_t)(MAX(now_ns - table->ration_ns, 0) / NS_PER_PLAN);
	if (tally->edition != table->edition || table->edition == 0) {
		tally->edition = table->edition;
		tally->nknown = (uint32_t)table->count;
		memcpy(tally->known, table->known, table->count * sizeof *table->known);
	}
	if (TAILQ_NEXT(table, link) != NULL) {
		TAILQ_REMOVE(&all->tables, table, link);
		TAILQ_INSERT_TAIL(&all->tables, table, link);
	}
}
