/* supervisor/store/remote/snapshot.c: snapshots, which bound the log that a start must read.
 *
 *   1. The catalog is copied. In the same turn of the loop the log is cut, and the ledger copied.
 *   2. Tenants' files and older outcomes go into packs, and the snapshot is put together.
 *   3. The log is stored up to now, since the files may have commits from after the cut.
 *   4. The snapshot is stored.
 *   5. Another log object is stored, which proves that no other node has taken over.
 *   6. What the snapshot does not need is deleted.
 *
 * The first of a run is taken before the loop runs, and so needs only 1, 2 and 4. */
#include <stdlib.h>

#include "protocol/system/fault.h"
#include "supervisor/base/log.h"
#include "supervisor/base/timer.h"
#include "supervisor/store/catalog/copy.h"
#include "supervisor/store/receipts/copy.h"
#include "supervisor/store/remote/mirror.h"
#include "supervisor/store/remote/pack.h"

/* One is due after so many objects or bytes of log, and as many more as its own size is worth. In
 * test builds a few writes should reach every step. */
#ifdef MG_FAULT_POINTS
#define DUE_OBJECTS 64
#define LEAST_BATCH 128
#else
#define DUE_OBJECTS 384
#define LEAST_BATCH 8192
#endif
#define DUE_BYTES (32 << 20)
#define BYTES_PER_OBJECT (16 << 10)
#define MOST_BATCH ((int64_t)8 * LEAST_BATCH)
#define SOON_MS 1000
#define AFTER_START_MS 10000
#define INTERVAL_MS 3600000 /* retention takes files away without a word in the log */
#define RETRY_DELAY_MS 5000
#define EMBEDDED_RUNS 16 /* a short-lived mgd trims once there are this many snapshots */
#define NICENESS 5

struct snapshots {
	struct remote *remote;
	struct catalog *catalog;
	struct receipts *receipts;
	struct offload *thread;
	struct event timer;
	uint64_t objects, bytes; /* of log since the last cut */
	uint64_t last_size, failures;
	struct mg_buffer doubted; /* for the next mirror */
	bool busy, failing, wanted;
	bool hurried; /* an exit has started one */

	/* The one that is under way. */
	struct change change;
	struct task task;
	struct log_waiter waiter;
	bool (*work)(struct snapshots *);
	void (*next)(struct snapshots *);
	bool ok, was_wanted;
	struct mg_error error;
	struct object_head head;
	struct mg_buffer object;
	int64_t in_history; /* see receipts_copy_ledger() */
	struct mirror mirror;
};

static void
cut(struct snapshots *own)
{
	struct remote *remote = own->remote;
	const struct shipment *oldest = TAILQ_FIRST(&remote->shipments);
	struct mg_id tenant = { { 0 } };

	own->objects = own->bytes = 0;
	own->head = remote->claim;
	own->head.number = own->head.snapshot = remote_log_cut(remote->log);
	own->head.flags = remote->uses.settings->archive_lag > 0 ? HEAD_LAGGED : 0;
	own->in_history = receipts_copy_ledger(own->receipts, &own->object);
	own->mirror = (struct mirror){ remote,
		.floor = { remote->claim.number,
		    oldest != NULL ? oldest->first_part : remote->last_part + 1, 0 },
		.doubted = own->doubted };
	own->doubted = (struct mg_buffer){ 0 };
	while (index_next(remote->index, &tenant)) {
		if (remote->uses.is_here(remote->uses.arg, &tenant))
			continue;
		mg_buffer_add(&own->mirror.gone, &tenant, sizeof tenant);
		index_unmark(remote->index, &tenant);
	}
}

/* Drops the batches whose outcomes have all expired. Once half of the rest have, or if the store
 * has lost one, it drops them all, and they are made again. */
static void
prune_batches(struct snapshots *own, const struct history_extent *extent, bool listed)
{
	struct mg_buffer *buffer = &own->remote->batches;
	struct batch *batches = (struct batch *)buffer->data;
	size_t kept = 0;
	int64_t count = 0;
	bool whole = !mirror_doubts(&own->mirror, &(struct mg_id){ { 0 } });

	for (size_t i = 0; i < buffer->length / sizeof *batches; i++) {
		if (batches[i].last_stamp < extent->first_stamp)
			continue;
		whole &= !listed || mirror_find_pack(&own->mirror, &batches[i].place) != NULL;
		count += batches[i].count;
		batches[kept++] = batches[i];
	}
	buffer->length =
	    whole && count <= 2 * extent->count + MOST_BATCH ? kept * sizeof *batches : 0;
}

/* Outcomes that are too few for a batch go into the snapshot. */
static bool
add_outcomes(struct snapshots *own, struct history *history, struct mg_error *error)
{
	struct remote *remote = own->remote;
	struct mg_buffer *batches = &remote->batches;
	struct batch batch = { .last_stamp = 0 };

	if (batches->length > 0)
		memcpy(&batch, batches->data + batches->length - sizeof batch, sizeof batch);
	for (;;) {
		MG_AUTO_BUFFER object = { 0 };
		struct object_head head = remote->claim;

		object_begin(&object);
		if (!receipts_copy_outcomes(history, &batch.last_stamp, own->in_history, MOST_BATCH,
			&batch.count, &object, error))
			return false;
		if (object.failed || mg_buffer_reserve(batches, sizeof batch) == NULL)
			return mg_fail(error, MG_OUT_OF_MEMORY, "out of memory");
		if (batch.count < LEAST_BATCH) {
			mg_buffer_add(
			    &own->object, object.data + sizeof head, object.length - sizeof head);
			return true;
		}
		batch.place = pack_new(remote);
		head.number = batch.place.part;
		object_seal(&object, head);
		if (!objects_put(remote->objects, key_of_place(&batch.place).text, object.data,
			object.length, error))
			return false;
		mg_buffer_add(batches, &batch, sizeof batch);
	}
}

static bool
add_history(struct snapshots *own, bool listed, struct mg_error *error)
{
	struct history history = { .db = NULL };
	struct history_extent extent = { INT64_MAX, 0 };
	bool ok = own->in_history < 0 || receipts_copy_extent(&history, &extent, error);

	if (ok)
		prune_batches(own, &extent, listed);
	ok = ok &&
	    (own->in_history < 0 ||
		(add_outcomes(own, &history, error) &&
		    receipts_copy_notes(&history, &own->object, error)));
	history_close(&history);
	return ok;
}

static void
add_each(struct mg_buffer *object, enum entry_kind kind, const struct mg_buffer *array, size_t size)
{
	for (size_t at = 0; at < array->length; at += size)
		entry_add(object, kind, array->data + at, size);
}

static bool
compose(struct snapshots *own, bool with_files)
{
	struct remote *remote = own->remote;

	if ((with_files && !mirror_tenants(&own->mirror, &own->error)) ||
	    !add_history(own, with_files, &own->error))
		return false;
	token_add(&own->object);
	add_each(&own->object, ENTRY_FENCE, &remote->fences, sizeof(uint64_t));
	add_each(&own->object, ENTRY_BATCH, &remote->batches, sizeof(struct batch));
	index_save(remote->index, &own->object);
	if (own->object.failed)
		return mg_fail(&own->error, MG_OUT_OF_MEMORY, "out of memory");
	object_seal(&own->object, own->head);
	return true;
}

static bool
compose_with_files(struct snapshots *own)
{
	return compose(own, true);
}

static bool
store(struct snapshots *own)
{
	mg_fault("before-snapshot");
	return objects_put(own->remote->objects,
	    key_of_number(KEY_SNAPSHOTS, own->head.number).text, own->object.data,
	    own->object.length, &own->error);
}

static bool
trim(struct snapshots *own)
{
	mg_fault("before-trim");
	return mirror_trim(&own->mirror, &own->object, &own->error);
}

static void
note_stored(struct snapshots *own)
{
	remote_log_note_snapshot(own->remote->log, own->head.number);
	own->last_size = own->object.length;
	own->remote->snapshots_stored++;
}

static void
release(struct snapshots *own)
{
	mg_buffer_free(&own->object);
	mirror_free(&own->mirror);
	own->busy = false;
}

static void
end(struct snapshots *own)
{
	if (!own->ok && !own->failing)
		log_event("archive-snapshot-failed", "%s", own->error.message);
	own->failing = !own->ok;
	own->failures += !own->ok;
	own->wanted |= !own->ok && own->was_wanted;
	if (!own->ok && own->mirror.doubted.length > 0)
		mg_buffer_add(&own->doubted, own->mirror.doubted.data, own->mirror.doubted.length);
	release(own);
	timer_after_ms(&own->timer,
	    !own->ok          ? RETRY_DELAY_MS
		: own->wanted ? SOON_MS
			      : INTERVAL_MS);
}

static void
go_on(struct snapshots *own)
{
	if (!own->remote->closing)
		(own->ok ? own->next : end)(own);
}

static void
do_work(struct task *task)
{
	struct snapshots *own = CONTAINER_OF(task, struct snapshots, task);

	own->ok = own->work(own);
}

static void
work_done(struct task *task)
{
	go_on(CONTAINER_OF(task, struct snapshots, task));
}

static void
offload(struct snapshots *own, bool (*work)(struct snapshots *), void (*next)(struct snapshots *))
{
	own->work = work;
	own->next = next;
	own->task = (struct task){ .work = do_work, .done = work_done };
	offload_submit(own->thread, &own->task);
}

static void
log_stored(struct log_waiter *waiter, const struct mg_error *error)
{
	struct snapshots *own = CONTAINER_OF(waiter, struct snapshots, waiter);

	if (!(own->ok = error == NULL))
		own->error = *error;
	go_on(own);
}

static void
await_log(struct snapshots *own, void (*next)(struct snapshots *))
{
	own->next = next;
	own->waiter.done = log_stored;
	remote_log_await(own->remote->log, &own->waiter);
}

/* The steps, last first. */

static void
step_trim(struct snapshots *own)
{
	offload(own, trim, end);
}

static void
step_prove(struct snapshots *own)
{
	note_stored(own);
	await_log(own, step_trim);
}

static void
step_store(struct snapshots *own)
{
	offload(own, store, step_prove);
}

static void
step_catch_up(struct snapshots *own)
{
	await_log(own, step_store);
}

static void
step_compose(struct snapshots *own)
{
	cut(own);
	offload(own, compose_with_files, step_catch_up);
}

static void
catalog_copied(struct change *change)
{
	struct snapshots *own = CONTAINER_OF(change, struct snapshots, change);

	own->error = change->error;
	own->ok = change->error.code == MG_OK;
	own->next = step_compose;
	go_on(own);
}

static void
start(struct snapshots *own)
{
	if (own->busy)
		return;
	own->busy = true;
	own->was_wanted = own->wanted;
	own->wanted = false;
	object_begin(&own->object);
	own->change = (struct change){ .done = catalog_copied, .copy = &own->object };
	if ((own->ok = remote_log_usable(own->remote->log, &own->error)))
		catalog_submit(own->catalog, &own->change);
	else
		end(own);
}

EVENT_CALLBACK(on_timer, own)
{
	start(own);
}

void
snapshots_note_stored(struct snapshots *own, size_t bytes)
{
	own->objects++;
	own->bytes += bytes;
	if (!own->failing &&
	    (own->objects >= DUE_OBJECTS + own->last_size / BYTES_PER_OBJECT ||
		own->bytes >= DUE_BYTES + own->last_size))
		start(own);
}

bool
snapshots_begin(struct remote *remote, struct catalog *catalog, struct receipts *receipts,
    struct mg_error *error)
{
	struct snapshots *own = calloc(1, sizeof *own);

	if (own == NULL ||
	    (own->thread = offload_new(remote->uses.base, "archive-keep", NICENESS)) == NULL) {
		free(own);
		return mg_fail_errno(error, "could not start a thread for the archive");
	}
	remote->snapshots = own;
	own->remote = remote;
	own->catalog = catalog;
	own->receipts = receipts;
	evtimer_assign(&own->timer, remote->uses.base, on_timer, own);
	object_begin(&own->object);
	catalog_copy(catalog_connection(catalog), &own->object);
	cut(own);
	/* After a run with archive_lag, the ledger may have outcomes of commits that are not
	 * stored. */
	own->mirror.with_unshipped = remote->lagged;
	if (!compose(own, remote->lagged) || !store(own))
		return mg_fail(error, MG_QUERY_FAILED, "could not use the archive %s: %s",
		    remote->uses.location, own->error.message);
	note_stored(own);
	release(own);
	timer_after_ms(&own->timer, AFTER_START_MS);
	if (remote->uses.embedded && remote->state.snapshot_count >= EMBEDDED_RUNS)
		for (start(own); own->busy && !event_base_got_break(remote->uses.base);)
			event_base_loop(remote->uses.base, EVLOOP_ONCE);
	return true;
}

void
snapshots_take_soon(struct snapshots *own)
{
	if (!own->wanted)
		timer_after_ms(&own->timer, SOON_MS);
	own->wanted = true;
}

bool
remote_catch_up(struct remote *remote)
{
	struct snapshots *own = remote != NULL ? remote->snapshots : NULL;

	if (own == NULL || remote_log_figures(remote->log).failing)
		return true;
	if (own->wanted && !own->busy && !(own->hurried && own->failing)) {
		own->hurried = true;
		start(own);
	}
	return !own->busy || !(own->wanted || own->was_wanted);
}

void
remote_mend(struct remote *remote, const struct mg_id *tenant)
{
	struct snapshots *own = remote->snapshots;

	mg_buffer_add(&own->doubted, tenant, sizeof *tenant);
	own->wanted = true;
	if (!own->failing)
		start(own);
}

static void
check_work(struct task *task)
{
	struct remote_check *check = CONTAINER_OF(task, struct remote_check, task);

	check->ok = !check->remote->closing &&
	    state_check(check->remote, check->remote->last_stored, &check->error);
}

static void
check_done(struct task *task)
{
	struct remote_check *check = CONTAINER_OF(task, struct remote_check, task);

	if (check->remote->closing)
		return;
	if (!check->ok && object_is_lost(&check->error)) {
		log_event("archive-damaged", "%s", check->error.message);
		remote_mend(check->remote, &(struct mg_id){ { 0 } });
	}
	check->done(check, check->ok ? NULL : &check->error);
}

/* On the thread that trims, so nothing is deleted meanwhile. */
void
remote_check(struct remote *remote, struct remote_check *check)
{
	check->remote = remote;
	check->task = (struct task){ .work = check_work, .done = check_done };
	offload_submit(remote->snapshots->thread, &check->task);
}

void
snapshots_count(const struct snapshots *own, struct remote_figures *figures)
{
	figures->snapshots = own->remote->snapshots_stored;
	figures->snapshot_failures = own->failures;
}

void
snapshots_close(struct snapshots *own)
{
	if (own != NULL)
		offload_free(own->thread);
}
