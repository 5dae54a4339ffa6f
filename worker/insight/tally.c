#include "worker/insight/tally.h"

#include <sys/param.h>

#include "shm/clock.h"
#include "worker/insight/explain.h"
#include "worker/insight/shape.h"
#include "worker/job.h"

/* A plan takes as long again, and advice several times that. This is far more than a worker waits
 * for a core on a busy machine, where plans are wanted most. */
#define LONGEST_PLANNING_NS (500 * MG_NS_PER_MS)

/* Its entry in the tally's list, which it gets if there is room. */
static uint32_t *
known_entry(struct mg_tally *tally, uint64_t fingerprint, bool *is_new)
{
	static uint32_t unlisted;
	uint32_t tag = mg_known_tag(fingerprint), *entry = tally->known;

	while (entry < tally->known + tally->nknown && (*entry & ~(uint32_t)MG_KNOWN_FLAGS) != tag)
		entry++;
	if (!(*is_new = entry == tally->known + tally->nknown))
		return entry;
	if (tally->nknown < MG_TALLY_KNOWN)
		tally->nknown++;
	else
		entry = &unlisted;
	*entry = tag | MG_KNOWN_MAY_PLAN;
	return entry;
}

/* Lines that do not fit are left out. */
static uint32_t
add_lines(struct mg_buffer *payload, const struct mg_buffer *lines, size_t most)
{
	const char *last =
	    lines->length > 0 ? memrchr(lines->data, '\n', MIN(lines->length, most)) : NULL;
	size_t length = last != NULL ? (size_t)(last - lines->data) + 1 : 0;

	if (length > 0)
		mg_buffer_add(payload, lines->data, length);
	return (uint32_t)length;
}

static void
send_text(struct worker *worker, const struct statement *statement, uint64_t fingerprint, bool plan)
{
	struct mg_message message = { .type = MG_MSG_NOTE, .note.cost.fingerprint = fingerprint };
	MG_AUTO_BUFFER payload = { 0 }, steps = { 0 }, advice = { 0 };
	struct mg_note *note = &message.note;

	shape_of(worker, statement, &payload);
	note->sql_length = (uint32_t)payload.length;
	if (plan)
		note->plan = !worker->tally.planned_slowly &&
			explain_statement(worker, statement, &steps, &advice)
		    ? MG_NOTE_PLANNED
		    : MG_NOTE_PLAN_FAILED;
	note->plan_length = add_lines(&payload, &steps, MG_NOTE_PLAN_MAX);
	note->advice_length = add_lines(&payload, &advice, MG_NOTE_ADVICE_MAX);
	if (!payload.failed)
		job_send(worker, &message,
		    &(struct mg_parcel){ .payload = payload.data, .length = payload.length });
}

/* With no room left, the costs take turns to go by message. */
static uint32_t
cost_place(struct worker *worker, struct mg_tally *tally, uint64_t fingerprint, bool *is_new)
{
	struct mg_message message;
	uint32_t place = 0;

	while (place < tally->used && tally->costs[place].fingerprint != fingerprint)
		place++;
	if (!(*is_new = place == tally->used))
		return place;
	if (place < MG_TALLY_COSTS) {
		tally->costs[place] = (struct mg_cost){ .fingerprint = fingerprint };
		atomic_thread_fence(memory_order_release);
		return tally->used++;
	}
	place = (tally->current + 1) % MG_TALLY_COSTS;
	message = (struct mg_message){ .type = MG_MSG_NOTE, .note.cost = tally->costs[place] };
	tally->costs[place] = (struct mg_cost){ .fingerprint = fingerprint };
	job_send(worker, &message, NULL);
	return place;
}

static void
introduce(struct worker *worker, const struct statement *statement, uint64_t fingerprint)
{
	struct mg_tally *tally = mg_tally_of(worker->block);
	bool is_new;
	uint32_t *known = known_entry(tally, fingerprint, &is_new);
	bool plan =
	    (*known & MG_KNOWN_MUST_PLAN) || ((*known & MG_KNOWN_MAY_PLAN) && tally->plans > 0);
	int64_t before_ns;

	if (!is_new && !plan)
		return;
	before_ns = mg_now_ns();
	worker->tally.planned_slowly = before_ns - tally->began_ns > LONGEST_PLANNING_NS;
	tally->edition = 0;
	*known &= ~(uint32_t)MG_KNOWN_FLAGS;
	tally->plans -= plan && tally->plans > 0;
	send_text(worker, statement, fingerprint, plan);
	worker->tally.owes_plan = plan && !explain_may_read(worker);
	tally->began_ns += mg_now_ns() - before_ns;
}

/* The block is shared, and may have been damaged. */
static struct mg_cost *
current_cost(struct mg_tally *tally)
{
	return &tally->costs[tally->current % MG_TALLY_COSTS];
}

void
tally_begin(struct worker *worker, const struct statement *statement)
{
	struct mg_tally *tally = mg_tally_of(worker->block);
	uint64_t fingerprint;
	bool is_new;

	if (!tally->by_statement)
		return;
	fingerprint = shape_of(worker, statement, NULL);
	tally->current = cost_place(worker, tally, fingerprint, &is_new);
	current_cost(tally)->calls++;
	atomic_thread_fence(memory_order_release);
	tally->began_ns = worker->phase_since_ns; /* when its planning began */
	if (is_new)
		introduce(worker, statement, fingerprint);
}

void
tally_end(struct worker *worker, const struct statement *statement, bool ok)
{
	struct mg_tally *tally = mg_tally_of(worker->block);
	struct mg_cost *cost = current_cost(tally);
	uint64_t took_ns;

	/* One that was stopped is left as running, as after a kill, and mgd counts it by that. */
	if (!tally->by_statement || (!ok && worker->stopped))
		return;
	took_ns = (uint64_t)(mg_now_ns() - tally->began_ns);
	tally->began_ns = 0;
	atomic_thread_fence(memory_order_release);
	cost->errors += !ok;
	cost->ns += took_ns;
	cost->max_ns = MAX(cost->max_ns, took_ns);
	if (worker->tally.owes_plan && ok && statement->facts.kind == STATEMENT_PLAIN &&
	    explain_may_read(worker))
		send_text(worker, statement, cost->fingerprint, true);
	worker->tally.owes_plan = false;
}

void
tally_start_rows(struct worker *worker)
{
	worker->tally.counting = true;
	worker->tally.shown = mg_sqlite_rows;
}

void
tally_show_rows(struct worker *worker)
{
	struct mg_tally *tally = mg_tally_of(worker->block);
	struct mg_rows now = mg_sqlite_rows, *shown = &worker->tally.shown;

	if (!worker->tally.counting)
		return;
	tally->rows_read += now.read - shown->read;
	tally->rows_written += now.written - shown->written;
	current_cost(tally)->rows_read += now.read - shown->read;
	current_cost(tally)->rows_written += now.written - shown->written;
	worker->tally.written += now.written - shown->written;
	*shown = now;
}

void
tally_stop_rows(struct worker *worker, uint64_t returned)
{
	struct mg_tally *tally = mg_tally_of(worker->block);

	tally_show_rows(worker);
	current_cost(tally)->rows += returned;
	worker->tally.counting = false;
}
