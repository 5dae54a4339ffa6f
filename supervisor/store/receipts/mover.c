/* supervisor/store/receipts/mover.c: moving synced outcomes to the history. */
#include <stdlib.h>
#include <sys/param.h>

#include "supervisor/base/log.h"
#include "supervisor/base/timer.h"
#include "supervisor/store/receipts/store.h"

/* How many outcomes may wait in memory: while the history fails, and while it is only slow. */
#define BACKLOG_WHILE_FAILING (4 * BATCH_SIZE)
#define BACKLOG_LIMIT 65536
#define UPKEEP_INTERVAL_MS 60000
#define RETRY_DELAY_MS 1000

bool
mover_has_room(const struct receipts *receipts)
{
	return receipts->ledger.backlog_count <
	    (receipts->mover.failing ? BACKLOG_WHILE_FAILING : BACKLOG_LIMIT);
}

bool
mover_refuses_date(struct receipts *receipts, const struct receipt_record *record)
{
	const struct mg_buffer *overfull = &receipts->mover.overfull;

	for (size_t at = 0; at < overfull->length; at += sizeof record->tenant)
		if (memcmp(overfull->data + at, &record->tenant, sizeof record->tenant) == 0)
			return mg_id_date(&record->status.id) >
			    clock_now_us(receipts) / 1000 + FRESH_ID_MS;
	return false;
}

static void
gather(struct receipts *receipts)
{
	const struct settings *settings = receipts->uses.settings;
	struct mover *mover = &receipts->mover;
	const struct ledger_item *outcome;

	mover->batch = (struct history_batch){ .outcomes = mover->outcomes,
		.expiry = { .size_limit = settings->receipt_history_size,
		    .lower_limits = mover->lower_limits,
		    .retained = clock_readings(
			receipts, MAX(settings->receipt_retention, LEAST_RETENTION_MS)),
		    .recent = clock_readings(receipts, LEAST_RETENTION_MS) } };
	TAILQ_FOREACH(outcome, &receipts->ledger.backlog, link) {
		if (outcome->sequence > receipts->syncer.synced_sequence ||
		    mover->batch.count ==
			sizeof mover->outcomes / sizeof(const struct ledger_item *))
			break;
		mover->outcomes[mover->batch.count++] = outcome;
	}
}

static void
move_work(struct task *task)
{
	struct mover *mover = CONTAINER_OF(task, struct mover, task);

	mover->saved = history_save(&mover->history, &mover->batch, &mover->error);
}

static void
tell_sizes(struct receipts *receipts, const struct mg_buffer *sizes)
{
	const struct receipts_uses *uses = &receipts->uses;
	struct mg_buffer *limits = &receipts->mover.lower_limits;
	struct tenant_size size;

	mg_buffer_free(limits);
	for (size_t at = 0; uses->count != NULL && at < sizes->length; at += sizeof size) {
		memcpy(&size, sizes->data + at, sizeof size);
		if ((size.bytes = uses->count(uses->arg, &size.tenant, size.bytes)) != 0)
			mg_buffer_add(limits, &size, sizeof size);
	}
}

static void
move_done(struct task *task)
{
	struct receipts *receipts = CONTAINER_OF(task, struct receipts, mover.task);
	struct mover *mover = &receipts->mover;

	mover->busy = false;
	if (!mover->saved && !mover->failing)
		log_event("history-failed", "%s%s", mover->error.message,
		    mover->history.damaged ? "; stop mgd and run mgctl receipts DATA --repair"
					   : "");
	else if (mover->saved && mover->failing)
		log_event("history-resumed", HISTORY_PATH " takes writes again");
	mover->failing = !mover->saved;
	if (mover->saved) {
		receipts->has_history = true;
		ledger_forget(&receipts->ledger, mover->batch.count);
		mg_buffer_free(&mover->overfull);
		mover->overfull = mover->batch.expired.overfull;
		tell_sizes(receipts, &mover->batch.expired.sizes);
	} else {
		mg_buffer_free(&mover->batch.expired.overfull);
	}
	mg_buffer_free(&mover->batch.expired.sizes);
	if (mover->failing)
		timer_after_ms(mover->timer, RETRY_DELAY_MS);
	else
		timer_after_ms(mover->timer, mover->batch.expired.more ? 0 : UPKEEP_INTERVAL_MS);
	mover_kick(receipts);
	syncer_kick(receipts);
}

static void
submit(struct mover *mover)
{
	mover->busy = true;
	mover->task = (struct task){ .work = move_work, .done = move_done };
	offload_submit(mover->thread, &mover->task);
}

void
mover_kick(struct receipts *receipts)
{
	struct mover *mover = &receipts->mover;

	if (mover->busy || mover->failing || receipts->closing ||
	    receipts->ledger.backlog_count < BATCH_SIZE)
		return;
	gather(receipts);
	if (mover->batch.count >= BATCH_SIZE / 2)
		submit(mover);
}

EVENT_CALLBACK(on_timer, arg)
{
	struct receipts *receipts = arg;
	struct mover *mover = &receipts->mover;

	if (mover->busy)
		return;
	gather(receipts);
	if (mover->batch.count > 0 || receipts->has_history)
		submit(mover);
	else
		timer_after_ms(mover->timer, UPKEEP_INTERVAL_MS);
}

void
mover_finish(struct receipts *receipts)
{
	struct mover *mover = &receipts->mover;

	do {
		gather(receipts);
		if (mover->batch.count == 0)
			return;
		move_work(&mover->task);
		move_done(&mover->task);
	} while (mover->saved);
}

bool
mover_start(struct receipts *receipts)
{
	struct mover *mover = &receipts->mover;

	if ((mover->timer = evtimer_new(receipts->uses.base, on_timer, receipts)) == NULL)
		return false;
	/* An embedded mgd has usually gone long before its first upkeep. */
	timer_after_ms(mover->timer, receipts->uses.embedded ? UPKEEP_INTERVAL_MS : 0);
	return (mover->thread = offload_new(receipts->uses.base, "receipt-move", 0)) != NULL;
}
