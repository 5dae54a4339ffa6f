/* supervisor/receipts/mover.c: moving synced outcomes to the history, and noting restores there. */
#include <stdlib.h>

#include "supervisor/log.h"
#include "supervisor/receipts/store.h"
#include "supervisor/timer.h"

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

static void
gather(struct receipts *receipts)
{
	const struct settings *settings = &receipts->server->config.settings;
	struct mover *mover = &receipts->mover;
	const struct passage *outcome;

	mover->batch = (struct history_batch){ .outcomes = mover->outcomes,
		.retention_ms = settings->receipt_retention,
		.size_limit = settings->receipt_history_size };
	TAILQ_FOREACH(outcome, &receipts->ledger.backlog, link) {
		if (outcome->ticket > receipts->syncer.synced_ticket ||
		    mover->batch.count == sizeof mover->outcomes / sizeof(const struct passage *))
			break;
		mover->outcomes[mover->batch.count++] = outcome;
	}
}

static void
move_work(struct task *task)
{
	struct mover *mover = CONTAINER_OF(task, struct mover, task);

	mover->saved = history_save(&mover->lane.history, &mover->batch, &mover->error);
}

static void
move_done(struct task *task)
{
	struct receipts *receipts = CONTAINER_OF(task, struct receipts, mover.task);
	struct mover *mover = &receipts->mover;

	mover->busy = false;
	if (!mover->saved && !mover->failing)
		log_event("history-failed", "%s%s", mover->error.message,
		    mover->lane.history.damaged ? "; stop mgd and run mgctl receipts DATA --repair"
						: "");
	else if (mover->saved && mover->failing)
		log_event("history-resumed", HISTORY_PATH " takes writes again");
	mover->failing = !mover->saved;
	if (mover->saved) {
		receipts->has_history = true;
		ledger_forget(&receipts->ledger, mover->batch.count);
	}
	if (mover->failing)
		timer_after_ms(mover->timer, RETRY_DELAY_MS);
	else
		timer_after_ms(mover->timer, mover->batch.more_to_expire ? 0 : UPKEEP_INTERVAL_MS);
	mover_kick(receipts);
	syncer_kick(receipts);
}

static void
submit(struct mover *mover)
{
	mover->busy = true;
	mover->task = (struct task){ .work = move_work, .done = move_done };
	offload_submit(mover->lane.thread, &mover->task);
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
	struct server *server = receipts->server;
	struct mover *mover = &receipts->mover;

	if ((mover->timer = evtimer_new(server->base, on_timer, receipts)) == NULL)
		return false;
	/* An embedded mgd has usually gone long before its first upkeep. */
	timer_after_ms(mover->timer, server->embedded ? UPKEEP_INTERVAL_MS : 0);
	return (mover->lane.thread = offload_new(server->base, "receipt-move", 0)) != NULL;
}

struct restore_note {
	struct task task;
	struct receipts *receipts;
	struct mg_id tenant;
	int64_t stamp;
	uint64_t kept_epoch;
	void (*done)(void *arg, const struct mg_error *);
	void *arg;
	bool saved;
	struct mg_error error;
};

static void
note_work(struct task *task)
{
	struct restore_note *note = CONTAINER_OF(task, struct restore_note, task);

	note->saved = history_save_restore(&note->receipts->mover.lane.history, &note->tenant,
	    note->stamp, note->kept_epoch, &note->error);
}

static void
note_done(struct task *task)
{
	struct restore_note *note = CONTAINER_OF(task, struct restore_note, task);

	note->receipts->has_history |= note->saved;
	note->done(note->arg, note->saved ? NULL : &note->error);
	free(note);
}

void
receipts_note_restore(struct server *server, const struct mg_id *tenant, uint64_t kept_epoch,
    void (*done)(void *arg, const struct mg_error *), void *arg)
{
	struct receipts *receipts = server->receipts;
	struct restore_note *note = receipts->closing ? NULL : malloc(sizeof *note);
	struct mg_error error;

	if (note == NULL) {
		mg_fail(&error, MG_QUERY_FAILED, "could not record the restore: %s",
		    receipts->closing ? "mgd is stopping" : "out of memory");
		done(arg, &error);
		return;
	}
	*note = (struct restore_note){ .task = { .work = note_work, .done = note_done },
		.receipts = receipts,
		.tenant = *tenant,
		.stamp = ledger_next_stamp(&receipts->ledger),
		.kept_epoch = kept_epoch,
		.done = done,
		.arg = arg };
	offload_submit(receipts->mover.lane.thread, &note->task);
}
