/* supervisor/store/receipts/notes.c: recording a tenant's restores and forgotten ids. */
#include <stdlib.h>

#include "supervisor/store/receipts/copy.h"
#include "supervisor/store/receipts/store.h"

struct note {
	struct task task;
	struct receipts *receipts;
	struct mg_id tenant;
	int64_t stamp; /* of a restore; 0 in a note of forgotten ids */
	int64_t date_ms;
	uint64_t kept_epoch;
	void (*done)(void *arg, const struct mg_error *);
	void *arg;
	bool saved;
	struct mg_error error;
};

static void
note_work(struct task *task)
{
	struct note *note = CONTAINER_OF(task, struct note, task);
	struct history *history = &note->receipts->mover.history;

	note->saved = note->stamp != 0
	    ? history_save_restore(
		  history, &note->tenant, note->stamp, note->kept_epoch, &note->error)
	    : history_save_forgotten(history, &note->tenant, note->date_ms, &note->error);
}

static void
note_done(struct task *task)
{
	struct note *note = CONTAINER_OF(task, struct note, task);
	struct receipt_note copy = { note->tenant, note->stamp,
		note->stamp != 0 ? (int64_t)note->kept_epoch : note->date_ms };

	note->receipts->has_history |= note->saved;
	if (note->saved)
		remote_log_add(note->receipts->uses.log, ENTRY_NOTE, &copy, sizeof copy);
	note->done(note->arg, note->saved ? NULL : &note->error);
	free(note);
}

static void
submit(struct receipts *receipts, struct note given)
{
	struct note *note = receipts->closing ? NULL : malloc(sizeof *note);

	if (note == NULL) {
		mg_fail(&given.error, MG_QUERY_FAILED, "could not add to " HISTORY_PATH ": %s",
		    receipts->closing ? "mgd is stopping" : "out of memory");
		given.done(given.arg, &given.error);
		return;
	}
	*note = given;
	note->receipts = receipts;
	note->task = (struct task){ .work = note_work, .done = note_done };
	offload_submit(receipts->mover.thread, &note->task);
}

void
receipts_note_restore(struct receipts *receipts, const struct mg_id *tenant, uint64_t kept_epoch,
    void (*done)(void *arg, const struct mg_error *), void *arg)
{
	submit(receipts,
	    (struct note){ .tenant = *tenant,
		.stamp = ledger_next_stamp(&receipts->ledger, clock_now_us(receipts)),
		.kept_epoch = kept_epoch,
		.done = done,
		.arg = arg });
}

void
receipts_note_forgotten(struct receipts *receipts, const struct mg_id *tenant, int64_t date_ms,
    void (*done)(void *arg, const struct mg_error *), void *arg)
{
	submit(receipts,
	    (struct note){ .tenant = *tenant, .date_ms = date_ms, .done = done, .arg = arg });
}
