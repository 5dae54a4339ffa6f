#include "supervisor/engine/insight/collect.h"

#include <sys/param.h>

#include "supervisor/engine/insight/table.h"
#include "supervisor/process/worker.h"

/* The worker may be writing meanwhile, so an index is read once. */
static uint32_t
read_index(const uint32_t *index, uint32_t most)
{
	uint32_t value = *(const volatile uint32_t *)index;

	return MIN(value, most);
}

static uint32_t
current_place(const struct mg_tally *tally)
{
	return read_index(&tally->current, MG_TALLY_COSTS - 1);
}

/* Adds the time of the call that is running, and returns whether there is one. */
static bool
add_running(const struct mg_tally *tally, struct mg_cost *cost)
{
	int64_t began_ns = *(const volatile int64_t *)&tally->began_ns, now_ns;

	if (began_ns <= 0 || began_ns > (now_ns = mg_now_ns()))
		return false;
	cost->ns += (uint64_t)(now_ns - began_ns);
	cost->max_ns = MAX(cost->max_ns, (uint64_t)(now_ns - began_ns));
	return true;
}

void
collect_begin(struct query *query, struct mg_tally *tally)
{
	query->tally = tally;
	memset(tally, 0, offsetof(struct mg_tally, costs));
	query->dispatched_ns = mg_now_ns();
	query->collected = (struct mg_rows){ 0 };
	tally->by_statement = query->spec.tenant->settings.insights != 0;
	if (tally->by_statement)
		insights_offer(query->spec.tenant, tally, query->dispatched_ns);
	else
		insights_clear(query->spec.tenant);
}

static void
add_new(uint64_t *sum, uint64_t *collected, uint64_t claim)
{
	if (claim > *collected) {
		claim_add(sum, claim - *collected);
		*collected = claim;
	}
}

/* Work on a copy of a tenant is the tenant's. */
void
collect_rows(struct query *query)
{
	struct tenant *tenant = query->spec.tenant;

	if (tenant->scratch)
		tenant = tenant_find_id(query->engine, &tenant->id);
	if (query->tally == NULL || tenant == NULL)
		return;
	add_new(&tenant->usage.rows_read, &query->collected.read, query->tally->rows_read);
	add_new(&tenant->usage.rows_written, &query->collected.written, query->tally->rows_written);
}

/* It was being planned, or waited for the turn before its first statement, as an atomic request
 * does. It brings no text: only SQL that has been planned is known to have a shape without values.
 */
static void
add_stopped_early(struct query *query)
{
	uint64_t took_ns = (uint64_t)(mg_now_ns() - query->dispatched_ns);
	struct mg_cost cost = { mg_block_of(query->tally)->progress.fingerprint, .calls = 1,
		.errors = 1, .ns = took_ns, .max_ns = took_ns };
	struct insight *insight;

	if (cost.fingerprint == 0 || (insight = insights_add(query->spec.tenant, &cost)) == NULL)
		return;
	insight->stopped++;
	claim_add(&insight->turn_wait_ns, MIN((uint64_t)query->turn_wait_ns, took_ns));
}

/* A wait for the turn before any statement ran, as of an atomic request, goes to the first. */
static void
add_costs(struct query *query)
{
	const struct mg_tally *tally = query->tally;
	uint32_t used = read_index(&tally->used, MG_TALLY_COSTS), current = current_place(tally);

	if (used == 0 && query->stage == STAGE_ENDED && query->spec.tenant->settings.insights)
		add_stopped_early(query);
	for (uint32_t place = 0; place < used; place++) {
		struct mg_cost cost = tally->costs[place];
		bool cut_short = place == current && add_running(tally, &cost);
		uint64_t waited_ns = place == 0 ? (uint64_t)query->early_wait_ns : 0;
		struct insight *insight;

		cost.errors += cut_short;
		cost.ns += waited_ns;
		cost.max_ns += waited_ns;
		if ((insight = insights_add(query->spec.tenant, &cost)) == NULL)
			continue;
		claim_add(&insight->turn_wait_ns, waited_ns);
		if (place != current)
			continue;
		insight->stopped += cut_short;
		query->last_statement = cost.fingerprint;
	}
}

void
collect_end(struct query *query)
{
	if (query->tally == NULL)
		return;
	collect_rows(query);
	add_costs(query);
	query->tally = NULL;
}

bool
collect_note(struct worker *worker, struct mg_message *message, struct mg_parcel *parcel)
{
	const struct mg_note *note = &message->note;

	if (note->sql_length > MG_NOTE_SQL_MAX || note->plan_length > MG_NOTE_PLAN_MAX ||
	    note->advice_length > MG_NOTE_ADVICE_MAX ||
	    note->sql_length + note->plan_length + note->advice_length != parcel->length)
		return false;
	if (note->sql_length > 0)
		insights_set_text(worker->owner, note, parcel->payload);
	else
		insights_add(worker->owner, &note->cost);
	return true;
}

uint64_t
collect_statement(const struct query *query)
{
	const struct mg_tally *tally = query->tally;

	if (tally == NULL || tally->used == 0)
		return query->last_statement;
	return tally->costs[current_place(tally)].fingerprint;
}

void
collect_turn_wait(struct query *query, int64_t ns)
{
	struct insight *insight;

	query->turn_wait_ns += ns;
	if (query->tally == NULL || query->tally->began_ns == 0)
		query->early_wait_ns += ns;
	else if ((insight = insights_find(query->spec.tenant, collect_statement(query))) != NULL)
		claim_add(&insight->turn_wait_ns, (uint64_t)ns);
}

void
collect_each_running(
    const struct tenant *tenant, void (*see)(void *, const struct mg_cost *), void *arg)
{
	const struct query *query;

	TAILQ_FOREACH(query, queries_all(tenant->queries), of_tenant) {
		struct mg_cost cost;

		if (query->tally == NULL)
			continue;
		cost = query->tally->costs[current_place(query->tally)];
		if (add_running(query->tally, &cost))
			see(arg, &cost);
	}
}
