/* supervisor/store/remote/fetch.c: bringing a tenant back. Its files are put together in staging/,
 * and its database is rebuilt there. The history moves into place first, and the tenant's folder
 * last, so a tenant without a folder is one that must still be fetched. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "protocol/system/datadir.h"
#include "protocol/system/fault.h"
#include "protocol/system/file.h"
#include "supervisor/base/log.h"
#include "supervisor/store/archive/reach.h"
#include "supervisor/store/archive/rebuild.h"
#include "supervisor/store/remote/pack.h"

#define REQUEST_BYTES (UINT64_C(2) << 20)

struct download {
	struct remote *remote;
	struct pieces pieces;
	bool checking; /* so every piece is needed, and must come from the store */
	const atomic_bool *stop;
	struct path folder;
	size_t first_needed; /* the newest base's first piece */
	struct mg_buffer wanted; /* size_t: the pieces that are not in memory */
	bool *lost; /* for each piece */
};

/* The log object, if the start has read it. */
static const struct mg_buffer *
in_memory(const struct download *download, const struct place *place)
{
	const struct stored_state *state = &download->remote->state;

	return !download->checking && place->part == 0 &&
		place->number - state->first < state->count
	    ? &state->log[place->number - state->first]
	    : NULL;
}

static bool
get_bytes(const struct download *download, const struct piece *piece, uint64_t done,
    struct mg_buffer *bytes, struct mg_error *error)
{
	const struct mg_buffer *object = in_memory(download, &piece->place);
	uint64_t offset = piece->place.offset + done,
		 length = MIN(piece->length - done, REQUEST_BYTES);
	struct key key = key_of_place(&piece->place);

	bytes->length = 0;
	if (*download->stop)
		return mg_fail(error, MG_QUERY_CANCELLED, "the download was stopped");
	if (object == NULL &&
	    !objects_get_part(download->remote->objects, key.text, offset, length, bytes, error))
		return error->code == MG_NOT_FOUND && object_missing(key.text, error);
	if (object != NULL && offset + length <= object->length &&
	    !mg_buffer_add(bytes, object->data + offset, length))
		return mg_fail(error, MG_OUT_OF_MEMORY, "out of memory");
	return bytes->length == length || object_damaged(key.text, error);
}

static bool
write_piece(const struct download *download, const struct piece *piece, struct mg_error *error)
{
	struct path path = path_join(download->folder.text, piece->file);
	MG_AUTO_FD fd = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	MG_AUTO_BUFFER bytes = { 0 };

	if (download->checking && fd != -1 && piece_matches(piece, fd))
		return true; /* from an earlier round */
	for (uint64_t done = 0; done < piece->length; done += bytes.length) {
		if (fd != -1 && !get_bytes(download, piece, done, &bytes, error))
			return false;
		if (fd == -1 || !mg_file_write(fd, bytes.data, bytes.length, piece->offset + done))
			return mg_fail_errno(error, "could not write %s", path.text);
	}
	return piece_matches(piece, fd) || object_damaged(key_of_place(&piece->place).text, error);
}

/* The latest state does not need what comes before the newest base. */
static bool
take_piece(struct download *download, size_t index, struct mg_error *error)
{
	const struct piece *piece = &download->pieces.all[index];

	if (write_piece(download, piece, error))
		return true;
	if (index >= download->first_needed || !object_is_lost(error))
		return false;
	log_event("archive-damaged", "tenant_id=%s file=%s is left out of its history: %s",
	    mg_id_format(&piece->tenant).text, piece->file, error->message);
	download->lost[index] = true;
	return true;
}

static bool
take_wanted(void *arg, size_t index, struct mg_error *error)
{
	struct download *download = arg;

	return take_piece(download, ((const size_t *)download->wanted.data)[index], error);
}

static bool
sync_files(const struct download *download, struct mg_error *error)
{
	const struct piece *all = download->pieces.all;
	bool lost = false;

	for (size_t i = 0; i < download->pieces.count; i++) {
		struct path path = path_join(download->folder.text, all[i].file);

		lost |= download->lost[i];
		if (i + 1 < download->pieces.count && strcmp(all[i].file, all[i + 1].file) == 0)
			continue;
		if (lost)
			unlink(path.text);
		else if (!folder_sync(path.text, error))
			return false;
		lost = false;
	}
	return folder_sync(download->folder.text, error);
}

static bool
download_files(struct remote *remote, struct pieces pieces, bool checking, const atomic_bool *stop,
    struct path folder, struct mg_error *error)
{
	struct download download = { remote, pieces, checking, stop, folder,
		.lost = calloc(pieces.count + 1, sizeof(bool)) };
	struct archive_file file;
	bool ok;

	if (download.lost == NULL)
		return mg_fail(error, MG_OUT_OF_MEMORY, "out of memory");
	ok = folder_make(folder.text, error);
	for (size_t i = 0; !checking && i < pieces.count; i++)
		if (archive_file_parse(pieces.all[i].file, &file) && file.base &&
		    pieces.all[i].offset == 0)
			download.first_needed = i;
	for (size_t i = 0; ok && i < pieces.count; i++)
		ok = in_memory(&download, &pieces.all[i].place) != NULL
		    ? take_piece(&download, i, error)
		    : mg_buffer_add(&download.wanted, &i, sizeof i) ||
			mg_fail(error, MG_OUT_OF_MEMORY, "out of memory");
	ok = ok &&
	    each_at_once(download.wanted.length / sizeof(size_t), take_wanted, &download, error) &&
	    (checking || sync_files(&download, error));
	mg_buffer_free(&download.wanted);
	free(download.lost);
	return ok;
}

/* Those that have left the archive since an earlier round. */
static bool
drop_expired(const char *root, const struct stock *stock, struct mg_error *error)
{
	struct archive_source source = archive_in_folder(root, &stock->tenant);
	struct path folder = path_join(root, mg_id_format(&stock->tenant).text);
	ARCHIVE_AUTO_FILES files = { 0 };

	if (!source.list(&source, &files, error))
		return false;
	for (size_t i = 0; i < files.count; i++)
		if (stock_file(stock, files.all[i].name).count == 0 &&
		    unlink(path_join(folder.text, files.all[i].name).text) == -1)
			return mg_fail_errno(error, "could not remove %s", files.all[i].name);
	return true;
}

static bool
download_round(struct remote *remote, const struct mg_id *tenant, const char *root,
    const atomic_bool *stop, struct mg_error *error)
{
	uint64_t stored = remote->last_stored;
	AUTO_STOCK stock = { .removals = 0 };
	struct pieces all, some;

	if (!index_find(remote->index, tenant, &stock, error) || !drop_expired(root, &stock, error))
		return false;
	all = stock_pieces(&stock);
	for (some = (struct pieces){ all.all, 0 }; some.count < all.count; some.count++)
		if (all.all[some.count].place.part == 0 &&
		    all.all[some.count].place.number > stored)
			break;
	mg_fault("download-before-pieces");
	return download_files(
	    remote, some, true, stop, path_join(root, mg_id_format(tenant).text), error);
}

/* A snapshot moves pieces, and then deletes the objects that had them. An object that two
 * rounds name was not one of those. */
bool
remote_download(struct remote *remote, const struct mg_id *tenant, const char *root,
    const atomic_bool *stop, struct mg_error *error)
{
	for (struct mg_error cause, before = { 0 };; before = cause) {
		uint64_t snapshots = remote->snapshots_stored;

		if (download_round(remote, tenant, root, stop, &cause))
			return true;
		if (!object_is_lost(&cause) || snapshots == remote->snapshots_stored ||
		    strcmp(cause.message, before.message) == 0)
			return mg_fail(error, cause.code, "%s", cause.message);
	}
}

/* A line may have begun while a shipment was being read, and its base never have followed. Nothing
 * in it was acknowledged. */
static bool
drop_unfinished(const char *root, const struct mg_id *tenant, struct mg_error *error)
{
	struct archive_source source = archive_in_folder(root, tenant);
	struct path folder = path_join(root, mg_id_format(tenant).text);
	ARCHIVE_AUTO_FILES files = { 0 };
	size_t count;

	if (!source.list(&source, &files, error))
		return false;
	count = files.count;
	for (size_t i = count; i-- > 1 && !files.all[i].base && !files.all[i - 1].base;)
		if (archive_begins_line(&source, &files.all[i]))
			count = i;
	for (size_t i = count; i < files.count; i++)
		if (unlink(path_join(folder.text, files.all[i].name).text) == -1)
			return mg_fail_errno(error, "could not remove %s", files.all[i].name);
	return count == files.count || folder_sync(folder.text, error);
}

static bool
rebuild(const char *root, const struct mg_id *tenant, const char *folder, struct mg_error *error)
{
	struct archive_source source = archive_in_folder(root, tenant);
	struct path path = path_join(folder, MG_FILE_DATABASE);
	MG_AUTO_FD fd = open(path.text, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	struct archive_rebuild latest = { .epoch = ARCHIVE_LATEST, .fd = fd };

	if (fd == -1)
		return mg_fail_errno(error, "could not create %s", path.text);
	return archive_rebuild(&source, &latest, error) &&
	    (fsync(fd) == 0 || mg_fail_errno(error, "could not sync %s", path.text));
}

static bool
restore_history(struct remote *remote, const struct stock *stock, const char *staged,
    const char *folder, struct mg_error *error)
{
	struct mg_id_text id = mg_id_format(&stock->tenant);
	struct path files = path_join(staged, id.text), home = path_join(MG_DIR_ARCHIVE, id.text);

	if (!download_files(remote, stock_pieces(stock), false, &remote->closing, files, error) ||
	    !drop_unfinished(staged, &stock->tenant, error) ||
	    !rebuild(staged, &stock->tenant, folder, error) || !folder_make(MG_DIR_ARCHIVE, error))
		return false;
	folder_remove(home.text); /* from a fetch that did not finish */
	return folder_rename(files.text, home.text, error) && folder_sync(MG_DIR_ARCHIVE, error);
}

static bool
fetch_tenant(struct fetch *fetch, const char *staged, struct mg_error *error)
{
	struct path folder = path_join(staged, "tenant");
	AUTO_STOCK stock = { .removals = 0 };

	if (!index_find(fetch->remote->index, &fetch->row.id, &stock, error))
		return false;
	if (stock.mark != 0)
		return mg_fail(error, MG_NOT_FOUND,
		    "the node was lost before the tenant's first copy was stored");
	if (!folder_make(staged, error) || !folder_make(folder.text, error) ||
	    (stock.pieces.length > 0 &&
		!restore_history(fetch->remote, &stock, staged, folder.text, error)) ||
	    !folder_add_database(folder.text, error) ||
	    !row_write_label(&fetch->row, folder.text, true, error))
		return false;
	mg_fault("fetch-before-move");
	return folder_rename(folder.text, folder_of(fetch->row.name).text, error) &&
	    folder_sync(MG_DIR_TENANTS, error);
}

static void
fetch_work(struct task *task)
{
	struct fetch *fetch = CONTAINER_OF(task, struct fetch, task);
	struct mg_id name = mg_id_random();
	struct path staged = path_join(MG_DIR_STAGING, mg_id_format(&name).text);

	fetch->ok = !fetch->remote->closing && fetch_tenant(fetch, staged.text, &fetch->error);
	folder_remove(staged.text);
}

static void
fetch_done(struct task *task)
{
	struct fetch *fetch = CONTAINER_OF(task, struct fetch, task);

	fetch->carrier->tasks--;
	if (!fetch->remote->closing)
		fetch->done(fetch, fetch->ok ? NULL : &fetch->error);
}

bool
remote_fetch(struct remote *remote, struct fetch *fetch)
{
	fetch->remote = remote;
	fetch->carrier =
	    carrier_take(remote, remote->fetchers[fetch->urgent], CARRIERS, "archive-fetch");
	if (fetch->carrier == NULL)
		return false;
	fetch->task = (struct task){ .work = fetch_work, .done = fetch_done };
	offload_submit(fetch->carrier->thread, &fetch->task);
	return true;
}

void
remote_fetched_all(struct remote *remote)
{
	state_free(&remote->state);
}
