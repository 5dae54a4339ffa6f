/* ENTRY_RECORD is a record of the journal. ENTRY_OUTCOME is a stamp, and then a receipt as the
 * history stores it. ENTRY_RECEIPTS is a struct stamps; of several, the highest values count.
 * The log has every intent before its commit, so it needs no covers, each of which would cost a
 * recovery a reconciliation. One that the last mgd left open may stand for intents that are lost.
 */
#include "supervisor/store/receipts/copy.h"

#include <stdlib.h>
#include <sys/param.h>

#include "shm/clock.h"
#include "supervisor/store/catalog/folder.h"
#include "supervisor/store/receipts/store.h"

#define DRAFT_BATCH 65536

struct stamps {
	int64_t last, since;
};

struct receipts_draft {
	struct ledger ledger;
	struct history history;
	struct mg_buffer notes;
	size_t count;
	struct ledger_item outcomes[DRAFT_BATCH];
	const struct ledger_item *batch[DRAFT_BATCH];
};

void
receipts_copy_record(struct remote_log *log, const struct journal_record *record)
{
	uint8_t bytes[JOURNAL_RECORD_SIZE];

	if (log == NULL || (record->receipt.cover && record->kind == JOURNAL_INTENT))
		return;
	journal_record_encode(record, bytes);
	remote_log_add(log, ENTRY_RECORD, bytes, sizeof bytes);
}

static void
copy_items(const struct ledger_list *items, struct mg_buffer *entries)
{
	uint8_t bytes[JOURNAL_RECORD_SIZE];
	const struct ledger_item *item;

	TAILQ_FOREACH(item, items, link) {
		struct journal_record record = ledger_item_record(item);

		if (item->record.cover && item->sequence != 0)
			continue;
		journal_record_encode(&record, bytes);
		entry_add(entries, ENTRY_RECORD, bytes, sizeof bytes);
	}
}

int64_t
receipts_copy_ledger(struct receipts *receipts, struct mg_buffer *entries)
{
	const struct ledger *ledger = &receipts->ledger;
	struct stamps stamps = { ledger->last_stamp,
		ledger->since != 0 ? ledger->since : mg_unix_us() };

	entry_add(entries, ENTRY_RECEIPTS, &stamps, sizeof stamps);
	copy_items(&ledger->open, entries);
	copy_items(&ledger->backlog, entries);
	if (!receipts->has_history)
		return -1;
	return TAILQ_EMPTY(&ledger->backlog) ? ledger->last_stamp
					     : TAILQ_FIRST(&ledger->backlog)->stamp - 1;
}

bool
receipts_copy_extent(struct history *history, struct history_extent *out, struct mg_error *error)
{
	int64_t row[2] = { 0 };
	bool ok = history_connect(history, error) &&
	    history_query(history,
		"SELECT (SELECT min(stamp) FROM outcomes), sum(count) FROM shelves", NULL, row,
		error);

	*out = (struct history_extent){ row[0] != 0 ? row[0] : INT64_MAX, row[1] };
	return ok;
}

bool
receipts_copy_outcomes(struct history *history, int64_t *after, int64_t until, int64_t limit,
    int64_t *count, struct mg_buffer *entries, struct mg_error *error)
{
	MG_AUTO_STATEMENT *rows = NULL;
	int code;

	if (!history_prepare(history,
		"SELECT stamp, receipt FROM outcomes WHERE stamp > ? AND stamp <= ? ORDER BY 1 LIMIT ?",
		&rows, error))
		return false;
	sqlite3_bind_int64(rows, 1, *after);
	sqlite3_bind_int64(rows, 2, until);
	sqlite3_bind_int64(rows, 3, limit);
	for (*count = 0; (code = sqlite3_step(rows)) == SQLITE_ROW; ++*count) {
		const uint8_t *receipt = sqlite3_column_blob(rows, 1);
		size_t length = (size_t)sqlite3_column_bytes(rows, 1);
		struct receipt_record record;

		if (!stored_receipt_decode(receipt, length, &record))
			return history_damaged(history, "an outcome fails its checksum", error);
		*after = sqlite3_column_int64(rows, 0);
		entry_begin(entries, ENTRY_OUTCOME, sizeof *after + length);
		mg_buffer_add(entries, after, sizeof *after);
		mg_buffer_add(entries, receipt, length);
	}
	return code == SQLITE_DONE || history_fail(history, error);
}

bool
receipts_copy_notes(struct history *history, struct mg_buffer *entries, struct mg_error *error)
{
	MG_AUTO_STATEMENT *rows = NULL;
	struct stamps stamps = { 0 };
	int code;

	if (!history_query(history, "SELECT since FROM state", NULL, &stamps.since, error) ||
	    !history_prepare(history,
		"SELECT tenant, stamp, kept_epoch FROM restores UNION ALL"
		" SELECT tenant, 0, max(forgotten_ms) FROM shelves WHERE forgotten_ms > 0 GROUP BY 1",
		&rows, error))
		return false;
	entry_add(entries, ENTRY_RECEIPTS, &stamps, sizeof stamps);
	while ((code = sqlite3_step(rows)) == SQLITE_ROW) {
		struct receipt_note note = { .stamp = sqlite3_column_int64(rows, 1),
			.value = sqlite3_column_int64(rows, 2) };
		const void *tenant = sqlite3_column_blob(rows, 0);

		if (sqlite3_column_bytes(rows, 0) != sizeof note.tenant)
			return history_damaged(history, "a tenant's id is cut short", error);
		memcpy(&note.tenant, tenant, sizeof note.tenant);
		entry_add(entries, ENTRY_NOTE, &note, sizeof note);
	}
	return code == SQLITE_DONE || history_fail(history, error);
}

struct receipts_draft *
receipts_draft_new(struct mg_error *error)
{
	struct receipts_draft *draft;

	folder_remove(MG_DIR_RECEIPTS);
	if (!folder_make(MG_DIR_RECEIPTS, error))
		return NULL;
	if ((draft = calloc(1, sizeof *draft)) == NULL)
		mg_fail_errno(error, "could not recover the receipts");
	else
		ledger_init(&draft->ledger);
	return draft;
}

static bool
save_outcomes(struct receipts_draft *draft, struct mg_error *error)
{
	struct history_batch batch = { .outcomes = draft->batch, .count = draft->count };

	draft->count = 0;
	return batch.count == 0 || history_save(&draft->history, &batch, error);
}

static bool
add_outcome(struct receipts_draft *draft, const struct log_entry *entry, struct mg_error *error)
{
	struct ledger_item *item = &draft->outcomes[draft->count];
	size_t skip = sizeof item->stamp;

	if (!entry_read(entry, &item->stamp, skip, error))
		return false;
	if (!stored_receipt_decode(
		(const uint8_t *)entry->bytes + skip, entry->length - skip, &item->record))
		return mg_fail(error, MG_INVALID, "an outcome fails its checksum");
	draft->ledger.moved = MAX(draft->ledger.moved, item->stamp);
	draft->batch[draft->count++] = item;
	return draft->count < DRAFT_BATCH || save_outcomes(draft, error);
}

static bool
add_record(struct receipts_draft *draft, const struct log_entry *entry, struct mg_error *error)
{
	uint8_t bytes[JOURNAL_RECORD_SIZE];
	struct journal_record record;

	if (!entry_read(entry, bytes, sizeof bytes, error))
		return false;
	if (!journal_record_decode(bytes, &record))
		return mg_fail(error, MG_INVALID, "a receipt fails its checksum");
	return ledger_replay(&draft->ledger, &record) ||
	    mg_fail_errno(error, "could not recover the receipts");
}

static bool
add_note(struct receipts_draft *draft, struct receipt_note note, struct mg_error *error)
{
	return mg_buffer_add(&draft->notes, &note, sizeof note) ||
	    mg_fail_errno(error, "could not recover the receipts");
}

bool
receipts_draft_note_restore(struct receipts_draft *draft, const struct mg_id *tenant,
    int64_t kept_epoch, struct mg_error *error)
{
	int64_t stamp = ledger_next_stamp(&draft->ledger, mg_unix_us());

	return add_note(draft, (struct receipt_note){ *tenant, stamp, kept_epoch }, error);
}

bool
receipts_draft_apply(
    struct receipts_draft *draft, const struct log_entry *entry, struct mg_error *error)
{
	struct receipt_note note;
	struct stamps stamps;

	switch (entry->kind) {
	case ENTRY_OUTCOME:
		return add_outcome(draft, entry, error);
	case ENTRY_RECORD:
		return add_record(draft, entry, error);
	case ENTRY_NOTE:
		return entry_read(entry, &note, sizeof note, error) && add_note(draft, note, error);
	case ENTRY_RECEIPTS:
		if (!entry_read(entry, &stamps, sizeof stamps, error))
			return false;
		draft->ledger.last_stamp = MAX(draft->ledger.last_stamp, stamps.last);
		draft->ledger.since = MAX(draft->ledger.since, stamps.since);
		return true;
	default:
		return true;
	}
}

static bool
save_notes(struct receipts_draft *draft, struct mg_error *error)
{
	const struct receipt_note *notes = (const struct receipt_note *)draft->notes.data;
	struct history *history = &draft->history;
	size_t count = draft->notes.length / sizeof *notes;
	bool ok = count == 0 ||
	    (history_create(history, HISTORY_PATH, error) && history_exec(history, "BEGIN", error));

	for (size_t i = 0; ok && i < count; i++)
		ok = notes[i].stamp != 0
		    ? history_save_restore(history, &notes[i].tenant, notes[i].stamp,
			  (uint64_t)notes[i].value, error)
		    : history_save_forgotten(history, &notes[i].tenant, notes[i].value, error);
	return ok && (count == 0 || history_exec(history, "COMMIT", error));
}

bool
receipts_draft_finish(struct receipts_draft *draft, bool lossy, struct mg_error *error)
{
	struct receipt_note lost = { .value = mg_unix_us() / 1000 };
	struct journal journal = { .fd = -1 };
	bool ok;

	if (lossy && !add_note(draft, lost, error))
		return false;
	ok = save_outcomes(draft, error) && save_notes(draft, error) &&
	    journal_replace(&journal, &draft->ledger, error);
	journal_append(&journal, (struct journal_record){ .kind = JOURNAL_SEAL });
	journal_close(&journal);
	return ok;
}

void
receipts_draft_free(struct receipts_draft *draft)
{
	if (draft == NULL)
		return;
	history_close(&draft->history);
	ledger_free(&draft->ledger);
	mg_buffer_free(&draft->notes);
	free(draft);
}
