/* supervisor/store/receipts/copy.h: the receipts' way into a remote archive, and out of it. The log
 * gets every record of the journal, and every note. A snapshot has the ledger and the notes, and
 * the history's outcomes are in batches or, while they are few, in the snapshot too. */
#pragma once
#include "supervisor/store/receipts/history/history.h"
#include "supervisor/store/remote/entry.h"

/* ENTRY_NOTE: a restore's stamp and kept epoch or, with a stamp of 0, a forgotten date. */
struct receipt_note {
	struct mg_id tenant;
	int64_t stamp, value;
};

/* Does nothing if the log is NULL. */
void receipts_copy_record(struct remote_log *, const struct journal_record *);
/* On the loop: adds entries for the ledger. Returns the stamp up to which only the history has the
 * outcomes, or -1 if there is no history. */
int64_t receipts_copy_ledger(struct receipts *, struct mg_buffer *entries);

/* These three block, and use a connection of the caller's own. */
struct history_extent {
	int64_t first_stamp, count;
};
bool receipts_copy_extent(struct history *, struct history_extent *, struct mg_error *);
/* Adds at most "limit" outcomes after the stamp *after and up to "until". Moves that stamp on, and
 * counts them. */
bool receipts_copy_outcomes(struct history *, int64_t *after, int64_t until, int64_t limit,
    int64_t *count, struct mg_buffer *entries, struct mg_error *);
/* Call it after the outcomes, so that none expires between the two unseen. */
bool receipts_copy_notes(struct history *, struct mg_buffer *entries, struct mg_error *);

/* Makes the receipt files from entries, before the loop runs. It starts with none. */
struct receipts_draft;
struct receipts_draft *receipts_draft_new(struct mg_error *);
/* Passes over the entries that are not the receipts'. */
bool receipts_draft_apply(struct receipts_draft *, const struct log_entry *, struct mg_error *);
/* After all entries: a restore whose note they may lack. */
bool receipts_draft_note_restore(
    struct receipts_draft *, const struct mg_id *tenant, int64_t kept_epoch, struct mg_error *);
/* With "lossy", any id that is dated up to now may have had an outcome that is lost. */
bool receipts_draft_finish(struct receipts_draft *, bool lossy, struct mg_error *);
void receipts_draft_free(struct receipts_draft *);
