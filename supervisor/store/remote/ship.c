/* supervisor/store/remote/ship.c: what a commit waits for. It compares the tenant's local files
 * with the index, and so needs to remember nothing across a failure or a restart. A little goes
 * into the log itself. More goes into packs first, on another thread, so that it holds up nobody
 * else. */
#include "protocol/system/datadir.h"
#include "protocol/system/fault.h"
#include "protocol/system/file.h"
#include "supervisor/store/archive/reach.h"
#include "supervisor/store/archive/record.h"
#include "supervisor/store/remote/pack.h"

#define MOST_IN_LOG (1 << 20)

struct loading {
	struct shipment *shipment;
	struct archive_source source;
	struct archive_files files;
	struct stock stock;
	struct cutter cutter;
};

/* Where the files begin that the archive must have. Its own newest base will do for as long as the
 * local files go on from its last. */
static size_t
first_needed(const struct loading *loading, bool *goes_on)
{
	struct pieces pieces = stock_pieces(&loading->stock);
	const struct archive_files *files = &loading->files;
	struct archive_file stored = { .base = false };
	size_t first = files->count;

	*goes_on = pieces.count > 0 && files_have(files, pieces.all[pieces.count - 1].file);
	for (size_t i = pieces.count; *goes_on && !stored.base && i-- > 0;)
		archive_file_parse(pieces.all[i].file, &stored);
	while (first > 0 &&
	    (*goes_on ? strcmp(files->all[first - 1].name, stored.name) >= 0
		      : first == files->count || !files->all[first].base))
		first--;
	return first;
}

/* Whether the file differs from the piece through damage, and not by having been written anew. */
static bool
is_damaged(struct loading *loading, const struct archive_file *file, const struct piece *piece)
{
	AUTO_READER reader = { 0 };
	enum reading found = READ_END;
	struct mg_error error;
	bool ok = archive_reader_open(&reader, &loading->source, file, &error);

	while (ok && (uint64_t)reader.next < piece->offset + piece->length &&
	    (found = archive_reader_next(&reader, &error)) == READ_RECORD)
		ok =
		    (uint64_t)reader.next <= piece->offset || archive_reader_check(&reader, &error);
	if (!reader.damaged || found == READ_CUT)
		return false;
	loading->shipment->damage = error;
	return true;
}

static bool
load_file(struct loading *loading, const struct archive_file *file, struct mg_error *error)
{
	struct shipment *shipment = loading->shipment;
	struct pieces stored = stock_file(&loading->stock, file->name);
	MG_AUTO_FD fd = loading->source.open(&loading->source, file, error);
	uint64_t from = pieces_end(stored);

	if (fd == -1)
		return false;
	if (stored.count > 0 && !piece_matches(&stored.all[stored.count - 1], fd) &&
	    !is_damaged(loading, file, &stored.all[stored.count - 1])) {
		entry_add(&shipment->entries, ENTRY_REMOVAL, stored.all, REMOVAL_SIZE);
		from = 0;
	}
	if (!shipment->large &&
	    shipment->entries.length + (uint64_t)file->size > MOST_IN_LOG + from) {
		shipment->large = true;
		return mg_fail(error, MG_TOO_MANY, "too large for the log");
	}
	return cutter_add(
	    &loading->cutter, &shipment->tenant, file, fd, from, &shipment->entries, error);
}

static bool
load_files(struct loading *loading, struct mg_error *error)
{
	const struct archive_files *files = &loading->files;
	struct pieces pieces = stock_pieces(&loading->stock);
	bool goes_on, ok = true;
	size_t first = first_needed(loading, &goes_on);

	if (!goes_on && (first == files->count || !files->all[first].base))
		return folder_lacks_database(loading->shipment->folder) ||
		    mg_fail(error, MG_STORAGE_LIMIT_EXCEEDED,
			"the tenant's history in " MG_DIR_ARCHIVE "/ has just been removed");
	loading->shipment->left_older = !goes_on && first > 0;
	if (!goes_on)
		stock_remove_absent(
		    &loading->stock, files, files->all[first].name, &loading->shipment->entries);
	for (const struct archive_file *file = &files->all[first];
	     ok && file < files->all + files->count; file++) {
		struct pieces stored = stock_file(&loading->stock, file->name);
		bool is_last =
		    stored.count > 0 && stored.all + stored.count == pieces.all + pieces.count;
		/* If the store's last file is still here, only damage makes an earlier one
		 * shorter. */
		bool has_all = goes_on ? pieces_end(stored) >= (uint64_t)file->size
				       : pieces_end(stored) == (uint64_t)file->size;

		if (has_all && (file->base || !is_last))
			continue;
		/* A base that only shortens the way is left to the next snapshot. */
		if (file->base && goes_on && archive_base_follows(&loading->source, file))
			continue;
		ok = load_file(loading, file, error);
	}
	return ok && cutter_finish(&loading->cutter, error);
}

static void
ship_work(struct task *task)
{
	struct shipment *shipment = CONTAINER_OF(task, struct shipment, task);
	struct mg_error *error = &shipment->error;
	struct loading loading = { shipment, archive_in_folder(MG_DIR_ARCHIVE, &shipment->tenant),
		.cutter = { shipment->remote, .in_entries = !shipment->large } };

	mg_fault("before-ship");
	shipment->ok =
	    index_find(shipment->remote->index, &shipment->tenant, &loading.stock, error) &&
	    loading.source.list(&loading.source, &loading.files, error) &&
	    load_files(&loading, error);
	archive_files_free(&loading.files);
	stock_free(&loading.stock);
	cutter_free(&loading.cutter);
}

static void ship_done(struct task *);

static bool
submit(struct shipment *shipment)
{
	struct remote *remote = shipment->remote;

	shipment->carrier = shipment->large
	    ? carrier_take(remote, remote->uploaders, CARRIERS, "archive-upload")
	    : carrier_take(remote, &remote->shipper, 1, "archive-ship");
	if (shipment->carrier == NULL)
		return mg_fail_errno(&shipment->error, "could not start a thread for the archive");
	shipment->task = (struct task){ .work = ship_work, .done = ship_done };
	offload_submit(shipment->carrier->thread, &shipment->task);
	return true;
}

static void
finish(struct shipment *shipment)
{
	TAILQ_REMOVE(&shipment->remote->shipments, shipment, link);
	mg_buffer_free(&shipment->entries);
	shipment->done(shipment, shipment->ok ? NULL : &shipment->error);
}

static void
ship_done(struct task *task)
{
	struct shipment *shipment = CONTAINER_OF(task, struct shipment, task);
	struct remote *remote = shipment->remote;
	struct mg_buffer *entries = &shipment->entries;

	shipment->carrier->tasks--;
	if (remote->closing)
		return;
	if (shipment->large && shipment->carrier == &remote->shipper) {
		mg_buffer_free(entries);
		if (submit(shipment))
			return;
	}
	if (shipment->ok && (entries->length > 0 || entries->failed) &&
	    !index_apply(remote->index, entries, 0, remote_log_add_all(remote->log, entries),
		&shipment->error))
		remote_log_give_up(remote->log);
	if (shipment->ok && shipment->left_older)
		remote_note_older_files(remote);
	finish(shipment);
}

void
remote_ship(struct remote *remote, struct shipment *shipment)
{
	*shipment = (struct shipment){ shipment->tenant, shipment->folder, shipment->done,
		.remote = remote, .first_part = remote->last_part + 1 };
	TAILQ_INSERT_TAIL(&remote->shipments, shipment, link);
	if (!submit(shipment))
		finish(shipment);
}
