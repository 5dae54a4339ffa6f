/* supervisor/store/remote/recover.c: making mgd's own files from the archive. Until the catalog
 * has its name, the data directory counts as empty, and a recovery starts over. */
#include "protocol/system/datadir.h"
#include "protocol/system/fault.h"
#include "supervisor/store/catalog/copy.h"
#include "supervisor/store/catalog/token.h"
#include "supervisor/store/receipts/copy.h"
#include "supervisor/store/remote/private.h"

struct recovery {
	struct remote *remote;
	struct receipts_draft *receipts;
	sqlite3 *catalog;
	struct mg_id token_hash; /* zero for none */
};

void
token_add(struct mg_buffer *entries)
{
	struct file_token token;

	if (!token_file_read(&token, &(struct mg_error){ 0 }))
		token.hash = (struct mg_id){ { 0 } };
	entry_add(entries, ENTRY_TOKEN, &token.hash, sizeof token.hash);
}

static bool
apply(struct recovery *recovery, const struct log_entry *entry, struct mg_error *error)
{
	switch (entry->kind) {
	case ENTRY_CATALOG:
		return catalog_draft_open(&recovery->catalog, entry->bytes, entry->length, error);
	case ENTRY_CHANGES:
		return catalog_draft_apply(recovery->catalog, entry->bytes, entry->length, error);
	case ENTRY_TOKEN:
		return entry_read(entry, &recovery->token_hash, sizeof recovery->token_hash, error);
	default:
		return receipts_draft_apply(recovery->receipts, entry, error);
	}
}

static bool
apply_object(struct recovery *recovery, const struct mg_buffer *object, struct key key,
    struct mg_error *error)
{
	size_t offset = sizeof(struct object_head);
	struct mg_error cause;
	struct log_entry entry;

	while (entry_next(object, &offset, &entry))
		if (!apply(recovery, &entry, &cause))
			return mg_fail(error, cause.code, "could not take in the object %s: %s",
			    key.text, cause.message);
	return true;
}

static bool
apply_batch(struct recovery *recovery, const struct place *place, struct mg_error *error)
{
	MG_AUTO_BUFFER object = { 0 };
	struct key key = key_of_place(place);

	return object_load(recovery->remote->objects, key.text, place->part, &object, error) &&
	    apply_object(recovery, &object, key, error);
}

static bool
apply_all(struct recovery *recovery, struct mg_error *error)
{
	const struct remote *remote = recovery->remote;
	const struct stored_state *state = &remote->state;
	const struct batch *batches = (const struct batch *)remote->batches.data;
	bool ok = true;

	for (size_t i = 0; ok && i < remote->batches.length / sizeof *batches; i++)
		ok = apply_batch(recovery, &batches[i].place, error);
	ok = ok &&
	    apply_object(recovery, &state->snapshot_object,
		key_of_number(KEY_SNAPSHOTS, state->snapshot), error);
	for (size_t i = 0; ok && i < state->count; i++)
		ok = apply_object(
		    recovery, &state->log[i], key_of_number(KEY_LOG, state->first + i), error);
	return ok;
}

/* A restore that was under way has happened if the archive has its base. */
static bool
settle_restore(void *arg, sqlite3_stmt *row, struct mg_error *error)
{
	struct recovery *recovery = arg;
	struct mg_id tenant = catalog_id(row, 0);
	AUTO_STOCK stock = { .removals = 0 };
	struct archive_file file;
	struct pieces pieces;

	if (!index_find(recovery->remote->index, &tenant, &stock, error))
		return false;
	pieces = stock_pieces(&stock);
	for (size_t i = 0; i < pieces.count; i++)
		if (archive_file_parse(pieces.all[i].file, &file) && file.base &&
		    file.position > (uint64_t)sqlite3_column_int64(row, 1))
			return receipts_draft_note_restore(
			    recovery->receipts, &tenant, sqlite3_column_int64(row, 2), error);
	return true;
}

static bool
install_catalog(struct recovery *recovery, struct mg_error *error)
{
	struct remote_index *index = recovery->remote->index;
	MG_AUTO_BUFFER arriving = { 0 };
	struct mg_id tenant = { { 0 } };

	while (index_next(index, &tenant))
		if (index_mark(index, &tenant) == ENTRY_ARRIVING &&
		    !mg_buffer_add(&arriving, &tenant, sizeof tenant))
			return mg_fail(error, MG_OUT_OF_MEMORY, "out of memory");
	return catalog_draft_install(&recovery->catalog, (const struct mg_id *)arriving.data,
	    arriving.length / sizeof tenant, error);
}

bool
recover_files(struct remote *remote, struct mg_error *error)
{
	struct recovery recovery = { remote, receipts_draft_new(error), .catalog = NULL };
	bool ok = recovery.receipts != NULL && apply_all(&recovery, error) &&
	    catalog_each(recovery.catalog, settle_restore, &recovery, error,
		"SELECT tenant, position, kept_epoch FROM restores") &&
	    receipts_draft_finish(recovery.receipts, remote->lagged, error) &&
	    (mg_id_is_zero(&recovery.token_hash) || folder_exists(MG_FILE_TOKEN) ||
		token_file_write_hash(&recovery.token_hash, error));

	receipts_draft_free(recovery.receipts);
	mg_fault("recover-before-catalog");
	ok = ok && install_catalog(&recovery, error);
	sqlite3_close(recovery.catalog);
	mg_fault("recover-after-catalog");
	return ok;
}
