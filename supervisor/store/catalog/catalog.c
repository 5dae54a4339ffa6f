/* The catalog's file: its schema, and making, opening and closing it. docs/formats.md
 * describes it. */
#include "supervisor/store/catalog/catalog.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/system/datadir.h"
#include "protocol/system/fault.h"
#include "supervisor/store/catalog/private.h"
#include "supervisor/store/catalog/recover.h"
#include "supervisor/store/catalog/trash.h"

#define APPLICATION_ID 0x4d476361 /* "MGca" */
#define DRAFT MG_DIR_STAGING "/" CATALOG_FILE
#define BUSY_TIMEOUT_MS 5000 /* an operator may be looking at it */
#define SWEEPER_NICENESS 5

static const char schema[] =
    "CREATE TABLE tenants(id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE,"
    " suspended INTEGER NOT NULL, settings TEXT NOT NULL) STRICT, WITHOUT ROWID;"
    "CREATE TABLE restores(tenant TEXT PRIMARY KEY REFERENCES tenants ON DELETE CASCADE,"
    " staged TEXT NOT NULL, kept TEXT NOT NULL, kept_epoch INTEGER NOT NULL) STRICT, WITHOUT ROWID;"
    "CREATE TABLE moves(tenant TEXT PRIMARY KEY REFERENCES tenants ON DELETE CASCADE,"
    " state TEXT NOT NULL, move TEXT NOT NULL, ticket TEXT NOT NULL,"
    " returning_here INTEGER NOT NULL, peer TEXT NOT NULL) STRICT, WITHOUT ROWID;"
    "CREATE TABLE credentials(id TEXT PRIMARY KEY, kind TEXT NOT NULL, name TEXT NOT NULL,"
    " owner TEXT NOT NULL, tenant TEXT REFERENCES tenants ON DELETE CASCADE, role TEXT NOT NULL,"
    " hash TEXT NOT NULL, created_at_ms INTEGER NOT NULL, expires_at_ms INTEGER NOT NULL,"
    " max_timeout_ms INTEGER NOT NULL, max_output_rows INTEGER NOT NULL) STRICT, WITHOUT ROWID;"
    "CREATE INDEX credentials_by_tenant ON credentials(tenant);"
    "CREATE UNIQUE INDEX users_by_name ON credentials(name) WHERE kind = 'user';";
/* What each later version adds to that. */
static const char *const additions[CATALOG_VERSION + 1] = {
	[2] = "ALTER TABLE credentials ADD max_output_bytes INTEGER NOT NULL DEFAULT 0;"
	      "ALTER TABLE credentials ADD max_running INTEGER NOT NULL DEFAULT 0",
	[3] = "ALTER TABLE credentials ADD rules TEXT;"
	      "ALTER TABLE tenants ADD expires_at_ms INTEGER NOT NULL DEFAULT 0;"
	      "ALTER TABLE tenants ADD parent TEXT;"
	      "ALTER TABLE restores ADD position INTEGER NOT NULL DEFAULT 0",
};

/* Brings it from that version to the present one, and commits. */
static bool
finish_schema(sqlite3 *db, int version, struct mg_error *error)
{
	while (version < CATALOG_VERSION)
		if (!catalog_exec(db, error, "%s", additions[++version]))
			return false;
	return catalog_exec(db, error, "PRAGMA user_version = %d; COMMIT", CATALOG_VERSION);
}

static bool
connect_to(const char *path, sqlite3 **db, struct mg_error *error)
{
	if (sqlite3_open_v2(path, db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) !=
	    SQLITE_OK)
		return mg_fail(
		    error, MG_QUERY_FAILED, "could not open %s: %s", path, sqlite3_errmsg(*db));
	sqlite3_busy_timeout(*db, BUSY_TIMEOUT_MS);
	return catalog_exec(*db, error, "PRAGMA foreign_keys = ON");
}

static bool
has_bytes(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 ? status.st_size > 0 : errno != ENOENT;
}

/* The data directory's own name may be just as new, unless it is a mount point. A folder that
 * mgd may not read, it cannot sync. */
static bool
sync_own_name(struct mg_error *error)
{
	struct stat own, parent;

	if (stat(".", &own) == 0 && stat("..", &parent) == 0 &&
	    (own.st_dev != parent.st_dev || access("..", R_OK) == -1))
		return true;
	return folder_sync("..", error);
}

/* It is built aside and appears whole, so that building it needs no journal and no sync. */
static bool
create_file(struct catalog *catalog, struct mg_error *error)
{
	int fd = open(DRAFT, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	sqlite3 *db = NULL;
	bool ok;

	if (fd == -1)
		return mg_fail_errno(error, "could not create " DRAFT);
	close(fd);
	ok = connect_to(DRAFT, &db, error) &&
	    catalog_exec(db, error,
		"PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF; BEGIN;"
		" PRAGMA application_id = %d; %s",
		APPLICATION_ID, schema) &&
	    finish_schema(db, 1, error) && recover_catalog(catalog, db, true, error) &&
	    catalog_exec(db, error, "PRAGMA journal_mode = WAL");
	sqlite3_close(db);
	if (!ok || !folder_sync(DRAFT, error) || !sync_own_name(error))
		return false;
	mg_fault("catalog-before-publish");
	/* The log of a catalog that was removed would be replayed into this one. */
	if (unlink(CATALOG_FILE "-wal") == 0 && !folder_sync(".", error))
		return false;
	if (rename(DRAFT, CATALOG_FILE) == -1)
		return mg_fail_errno(error, "could not create " CATALOG_FILE);
	return folder_sync(".", error);
}

static bool
check_version(void *arg, sqlite3_stmt *row, struct mg_error *error)
{
	int version = sqlite3_column_int(row, 1);

	*(int *)arg = sqlite3_column_int(row, 0) == APPLICATION_ID ? version : 0;
	if (sqlite3_column_int(row, 0) != APPLICATION_ID || version < 1)
		return mg_fail(error, MG_QUERY_FAILED, CATALOG_FILE " is not a Mudguard catalog");
	if (version > CATALOG_VERSION)
		return mg_fail(error, MG_QUERY_FAILED,
		    CATALOG_FILE " has version %d, and this mgd reads up to %d:"
				 " run a newer Mudguard on this data directory",
		    version, CATALOG_VERSION);
	return true;
}

static bool
open_file(struct catalog *catalog, struct mg_error *error)
{
	struct mg_error cause;
	int version = 0;

	if (!connect_to(CATALOG_FILE, &catalog->db, error))
		return false;
	if (!catalog_each(catalog->db, check_version, &version, &cause,
		"SELECT * FROM pragma_application_id, pragma_user_version"))
		return mg_fail(error, cause.code, "%s%s", cause.message,
		    version > CATALOG_VERSION
			? ""
			: "; put back a copy of it, or move it away to have the tenants found"
			  " from their folders, without their credentials");
	return catalog_exec(catalog->db, error, "PRAGMA synchronous = FULL") &&
	    (version == CATALOG_VERSION ||
		(catalog_exec(catalog->db, error, "BEGIN IMMEDIATE") &&
		    finish_schema(catalog->db, version, error)));
}

static bool
report_tenant(void *arg, sqlite3_stmt *statement, struct mg_error *error)
{
	const struct catalog_uses *uses = arg;
	struct tenant_row row = { 0 };
	struct mg_error cause;
	struct move move;
	bool ok = row_read(&row, statement, error) && move_read(&move, statement, error);

	if (ok && !uses->found(uses->arg, &row, move.state != MOVE_NONE ? &move : NULL, &cause))
		ok = mg_fail(error, cause.code, "tenant \"%s\" in " CATALOG_FILE ": %s", row.name,
		    cause.message);
	json_decref(row.settings);
	return ok;
}

static bool
remove_staged(void *arg, const char *name, struct mg_error *error)
{
	(void)arg, (void)error;
	folder_discard(path_join(MG_DIR_STAGING, name).text);
	return true;
}

static bool
start_threads(struct catalog *catalog, struct mg_error *error)
{
	struct event_base *base = catalog->uses.base;

	if ((catalog->writer = offload_new(base, "mgd-catalog", 0)) == NULL ||
	    (catalog->sweeper = offload_new(base, "mgd-sweeper", SWEEPER_NICENESS)) == NULL)
		return mg_fail_errno(error, "could not start a thread");
	return true;
}

bool
catalog_load(struct catalog **out, const struct catalog_uses *uses, struct mg_error *error)
{
	struct catalog *catalog = *out = calloc(1, sizeof *catalog);

	if (catalog == NULL)
		return mg_fail(error, MG_QUERY_FAILED, "out of memory");
	catalog->uses = *uses;
	TAILQ_INIT(&catalog->waiting);
	TAILQ_INIT(&catalog->writing);
	if (folder_make(MG_DIR_TENANTS, error) && folder_make(MG_DIR_STAGING, error) &&
	    (has_bytes(CATALOG_FILE) || create_file(catalog, error)) && open_file(catalog, error) &&
	    recover_catalog(catalog, catalog->db, false, error) &&
	    folder_each(MG_DIR_STAGING, remove_staged, NULL, error) &&
	    catalog_each(catalog->db, report_tenant, &catalog->uses, error,
		SELECT_TENANTS_AND_MOVES " ORDER BY parent") &&
	    start_threads(catalog, error) && trash_open(catalog, error))
		return true;
	catalog_finish(catalog);
	return false;
}

void
catalog_free(struct catalog *catalog)
{
	if (catalog == NULL)
		return;
	catalog_finish(catalog);
	if (catalog->trash_timer != NULL)
		event_free(catalog->trash_timer);
	sqlite3_close(catalog->db);
	free(catalog);
}
