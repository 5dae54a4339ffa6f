#include "supervisor/engine/commit/checkpoint.h"

#include <sys/param.h>

#include "shm/clock.h"
#include "supervisor/engine/commit/turn.h"
#include "supervisor/engine/history/history.h"
#include "supervisor/engine/query/session.h"
#include <stdlib.h>

#define DUE_PAGES 1000
/* Writers stand still while a checkpoint waits for readers. So the wait starts short and doubles
 * with each failure, up to a limit that grows with the WAL, and a longer pause follows it.
 * Nobody waits for a reader that is idle, or that has outlasted a wait already. */
#define FIRST_WAIT_MS 25
#define WAIT_MS_PER_DUE 100
#define LAST_WAIT_MS 2000
#define PAUSE_FACTOR 4
#define LONG_WRITE_NS (20 * MG_NS_PER_MS)

struct wal {
	uint32_t pages;
	int failures; /* of checkpoints that waited, in a row */
	int64_t tried_ns, retry_ns;
	int64_t waited_ns; /* when the last of them began to wait */
	bool checkpointing, waiting, dirty;
};

struct wal *
wal_new(void)
{
	return calloc(1, sizeof(struct wal));
}

void
checkpoint_reset(struct tenant *tenant)
{
	*tenant->wal = (struct wal){ .dirty = true };
}

static int64_t
wait_ms(const struct wal *wal)
{
	int64_t limit = MIN(WAIT_MS_PER_DUE * (int64_t)(wal->pages / DUE_PAGES), LAST_WAIT_MS);

	return MAX(FIRST_WAIT_MS, MIN(FIRST_WAIT_MS << MIN(wal->failures, 8), limit));
}

bool
checkpoint_readers_stay(struct tenant *tenant)
{
	struct wal *wal = tenant->wal;
	int64_t now_ns = mg_now_ns(), before_ns = wal->failures > 0 ? wal->waited_ns : 0;
	bool stay =
	    sessions_keep_snapshot(tenant, before_ns, now_ns - FIRST_WAIT_MS * MG_NS_PER_MS);
	const struct query *query;

	TAILQ_FOREACH(query, queries_in(tenant->queries, STAGE_RUNNING), link)
		stay |= query->staged_ns < before_ns;
	wal->tried_ns = now_ns;
	wal->waiting = !stay;
	if (wal->waiting)
		wal->waited_ns = now_ns;
	return stay;
}

static void
on_done(void *arg, struct query_result *result)
{
	struct tenant *tenant = arg;
	struct wal *wal = tenant->wal;

	wal->checkpointing = false;
	if (result->envelope.status.code == MG_OK) {
		tenant->engine->counters->checkpoints++;
		wal->pages = 0;
		wal->failures = 0;
		return;
	}
	tenant->engine->counters->checkpoints_blocked++;
	wal->retry_ns = mg_now_ns() +
	    PAUSE_FACTOR * (wal->waiting ? wait_ms(wal) : FIRST_WAIT_MS) * MG_NS_PER_MS;
	wal->failures += wal->waiting;
	wal->dirty = true;
}

static bool
may_start(const struct tenant *tenant)
{
	return !tenant->wal->checkpointing && tenant_may(tenant, TENANT_MAY_CHECKPOINT, NULL) &&
	    mg_now_ns() >= tenant->wal->retry_ns;
}

static void
start(struct tenant *tenant, bool truncate)
{
	tenant->wal->checkpointing = true;
	query_submit(&(struct query_spec){ .tenant = tenant,
	    .id = mg_id_random(),
	    .timeout_ms = tenant->engine->settings->max_migration_timeout,
	    .job = { .op = MG_OP_CHECKPOINT,
		.wait_ms = wait_ms(tenant->wal),
		.truncate = truncate || disk_wal_is_in_the_way(tenant) },
	    .done = on_done,
	    .arg = tenant });
}

void
checkpoint_if_due(struct tenant *tenant)
{
	bool is_long = tenant->wal->pages >= DUE_PAGES && !history_is_checking(tenant);

	if ((is_long || disk_wal_is_in_the_way(tenant)) && may_start(tenant))
		start(tenant, false);
}

void
checkpoint_snapshot_ended(struct tenant *tenant, int64_t taken_ns)
{
	if (tenant->wal->waiting || taken_ns > tenant->wal->tried_ns)
		return;
	tenant->wal->retry_ns = 0;
	checkpoint_if_due(tenant);
}

void
checkpoint_report(struct tenant *tenant, const struct mg_report *report)
{
	tenant->schema_changes += report->schema_changed;
	if (report->needs_strings)
		tenant->engine->needs_strings(tenant->engine->arg, tenant);
	if (!report->wrote)
		return;
	tenant->wal->pages = report->wal_pages;
	tenant->wal->dirty = report->wal_pages > 0;
	checkpoint_if_due(tenant);
}

/* A write that was stopped leaves what it had spilled in the WAL, which can be most of the disk. */
void
checkpoint_unreported(struct tenant *tenant)
{
	tenant->wal->dirty = true;
	if (turn_held_ns(tenant) >= LONG_WRITE_NS && may_start(tenant))
		start(tenant, false);
	else
		checkpoint_if_due(tenant);
}

bool
checkpoint_idle(struct tenant *tenant)
{
	struct wal *wal = tenant->wal;

	if (wal->dirty && turn_holder(tenant) == NULL &&
	    TAILQ_EMPTY(queries_all(tenant->queries)) && may_start(tenant)) {
		wal->dirty = false;
		start(tenant, true);
	}
	return wal->checkpointing;
}
