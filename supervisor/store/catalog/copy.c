#define SQLITE_ENABLE_SESSION
#include "supervisor/store/catalog/copy.h"

#include <fcntl.h>
#include <unistd.h>

#include "protocol/system/datadir.h"
#include "protocol/system/file.h"
#include "supervisor/store/catalog/folder.h"
#include "supervisor/store/remote/entry.h"

#define DRAFT MG_DIR_STAGING "/recovered.sqlite"

static bool
fail(int code, struct mg_error *error)
{
	return mg_fail(
	    error, MG_QUERY_FAILED, "could not use " CATALOG_FILE ": %s", sqlite3_errstr(code));
}

void
catalog_copy(sqlite3 *db, struct mg_buffer *entries)
{
	sqlite3_int64 size;
	unsigned char *bytes = sqlite3_serialize(db, "main", &size, 0);

	if (bytes != NULL)
		entry_add(entries, ENTRY_CATALOG, bytes, (size_t)size);
	entries->failed |= bytes == NULL;
	sqlite3_free(bytes);
}

bool
catalog_watch(sqlite3 *db, sqlite3_session **session, struct mg_error *error)
{
	int code = sqlite3session_create(db, "main", session);

	if (code == SQLITE_OK)
		code = sqlite3session_attach(*session, NULL);
	return code == SQLITE_OK || fail(code, error);
}

bool
catalog_watch_end(sqlite3_session *session, struct mg_buffer *entries, struct mg_error *error)
{
	int size = 0, code = SQLITE_OK;
	void *bytes = NULL;

	if (session == NULL)
		return true;
	if (entries != NULL)
		code = sqlite3session_changeset(session, &size, &bytes);
	if (size > 0)
		entry_add(entries, ENTRY_CHANGES, bytes, (size_t)size);
	sqlite3_free(bytes);
	sqlite3session_delete(session);
	if (entries != NULL && entries->failed)
		code = SQLITE_NOMEM;
	return code == SQLITE_OK || fail(code, error);
}

bool
catalog_draft_open(sqlite3 **db, const void *bytes, size_t size, struct mg_error *error)
{
	int fd, code;
	bool written;

	unlink(DRAFT "-wal");
	fd = open(DRAFT, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	written = (fd != -1 && mg_file_write(fd, bytes, size, 0)) ||
	    mg_fail_errno(error, "could not write " DRAFT);
	mg_file_close(&fd);
	if (!written)
		return false;
	sqlite3_close(*db);
	if ((code = sqlite3_open_v2(DRAFT, db, SQLITE_OPEN_READWRITE, NULL)) != SQLITE_OK)
		return fail(code, error);
	return catalog_exec(
	    *db, error, "PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY; BEGIN");
}

static int
refuse_conflict(void *arg, int kind, sqlite3_changeset_iter *change)
{
	(void)arg, (void)kind, (void)change;
	return SQLITE_CHANGESET_ABORT;
}

bool
catalog_draft_apply(sqlite3 *db, const void *changeset, size_t size, struct mg_error *error)
{
	int code = db != NULL
	    ? sqlite3changeset_apply(db, (int)size, (void *)changeset, NULL, refuse_conflict, NULL)
	    : SQLITE_CORRUPT;

	return code == SQLITE_OK || fail(code, error);
}

static bool
undo_arrival(sqlite3 *db, const struct mg_id *tenant, struct mg_error *error)
{
	struct mg_id_text id = mg_id_format(tenant);

	return catalog_exec(db, error,
	    "UPDATE moves SET state = 'expected', ticket = '' WHERE tenant = %Q;"
	    "DELETE FROM tenants WHERE id = %Q AND id NOT IN (SELECT tenant FROM moves)",
	    id.text, id.text);
}

/* A restore that was under way has its folders on the lost node. */
bool
catalog_draft_install(
    sqlite3 **db, const struct mg_id *arriving, size_t count, struct mg_error *error)
{
	bool ok = *db != NULL || fail(SQLITE_CORRUPT, error);

	ok = ok &&
	    catalog_exec(*db, error, "DELETE FROM restores; COMMIT; PRAGMA foreign_keys = ON");
	for (size_t i = 0; ok && i < count; i++)
		ok = undo_arrival(*db, &arriving[i], error);
	if (!ok || !catalog_exec(*db, error, "PRAGMA journal_mode = WAL"))
		return false;
	sqlite3_close(*db);
	*db = NULL;
	return folder_sync(DRAFT, error) && folder_move(DRAFT, CATALOG_FILE, error);
}
