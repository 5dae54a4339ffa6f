#include "supervisor/store/catalog/change.h"

#include <stdarg.h>

#include "protocol/sqlite/statement.h"
#include "protocol/system/datadir.h"
#include "protocol/system/fault.h"
#include "supervisor/store/catalog/copy.h"
#include "supervisor/store/catalog/private.h"
#include "supervisor/store/remote/remote.h"

static bool
fail_sql(sqlite3 *db, struct mg_error *error)
{
	int cause = sqlite3_errcode(db);
	enum mg_code code = MG_QUERY_FAILED;

	if (cause == SQLITE_CONSTRAINT)
		code = MG_CONSTRAINT_FAILED;
	else if (cause == SQLITE_FULL)
		code = MG_STORAGE_LIMIT_EXCEEDED;
	return mg_fail(error, code, "could not use " CATALOG_FILE ": %s", sqlite3_errmsg(db));
}

bool
catalog_exec(sqlite3 *db, struct mg_error *error, const char *format, ...)
{
	va_list args;
	char *sql;
	bool ok;

	va_start(args, format);
	sql = sqlite3_vmprintf(format, args);
	va_end(args);
	if (sql == NULL)
		return mg_fail(error, MG_QUERY_FAILED, "out of memory");
	ok = sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK || fail_sql(db, error);
	sqlite3_free(sql);
	return ok;
}

bool
catalog_each(sqlite3 *db, bool (*row)(void *, sqlite3_stmt *, struct mg_error *), void *arg,
    struct mg_error *error, const char *format, ...)
{
	MG_AUTO_STATEMENT *statement = NULL;
	va_list args;
	char *sql;
	bool ok;
	int rc;

	va_start(args, format);
	sql = sqlite3_vmprintf(format, args);
	va_end(args);
	if (sql == NULL)
		return mg_fail(error, MG_QUERY_FAILED, "out of memory");
	ok = sqlite3_prepare_v2(db, sql, -1, &statement, NULL) == SQLITE_OK || fail_sql(db, error);
	while (ok && (rc = sqlite3_step(statement)) != SQLITE_DONE)
		ok = rc == SQLITE_ROW ? row(arg, statement, error) : fail_sql(db, error);
	sqlite3_free(sql);
	return ok;
}

const char *
catalog_text(sqlite3_stmt *row, int column)
{
	const char *text = (const char *)sqlite3_column_text(row, column);

	return text != NULL ? text : "";
}

struct mg_id
catalog_id(sqlite3_stmt *row, int column)
{
	const char *text = catalog_text(row, column);
	struct mg_id id = { 0 };

	mg_id_parse(text, strlen(text), &id);
	return id;
}

/* A change that fails leaves the others alone, unless SQLite rolled them all back. */
static bool
apply_all(struct catalog *catalog, struct mg_error *error)
{
	sqlite3 *db = catalog->db;
	struct change *change;
	bool added = false, moved = false;

	TAILQ_FOREACH(change, &catalog->writing, link) {
		if (!catalog_exec(db, error, "SAVEPOINT change"))
			return false;
		change->applied = change->apply == NULL || change->apply(change, db);
		added |= change->applied && change->adds_folder;
		moved |= change->applied && change->from_staging;
		if (!change->applied && !catalog_exec(db, error, "ROLLBACK TO change"))
			return false;
		if (!catalog_exec(db, error, "RELEASE change"))
			return false;
	}
	return (!added || folder_sync(MG_DIR_TENANTS, error)) &&
	    (!moved || folder_sync(MG_DIR_STAGING, error));
}

static bool
apply_and_note(struct catalog *catalog, struct mg_error *error)
{
	struct sqlite3_session *session = NULL;
	bool ok = (catalog->uses.remote == NULL || catalog_watch(catalog->db, &session, error)) &&
	    apply_all(catalog, error);

	return catalog_watch_end(session, ok ? &catalog->written : NULL, error) && ok;
}

static bool
commit(sqlite3 *db, struct mg_error *error)
{
	if (mg_fault("catalog-before-commit"))
		return mg_fail(error, MG_QUERY_FAILED, "could not use " CATALOG_FILE ": %s",
		    sqlite3_errstr(SQLITE_IOERR));
	if (!catalog_exec(db, error, "COMMIT")) {
		struct mg_error ignored;

		/* The next start might find its frames in the WAL. A commit overwrites them. */
		sqlite3_exec(db, "ROLLBACK", NULL, NULL, NULL);
		catalog_exec(db, &ignored, "PRAGMA user_version = %d", CATALOG_VERSION);
		return false;
	}
	mg_fault("catalog-after-commit");
	return true;
}

static void
write_changes(struct task *task)
{
	struct catalog *catalog = CONTAINER_OF(task, struct catalog, write);
	struct change *change;
	struct mg_error error;

	if (catalog_exec(catalog->db, &error, "BEGIN IMMEDIATE") &&
	    apply_and_note(catalog, &error) && commit(catalog->db, &error)) {
		TAILQ_FOREACH(change, &catalog->writing, link)
			if (change->copy != NULL)
				catalog_copy(catalog->db, change->copy);
		return;
	}
	mg_buffer_free(&catalog->written);
	sqlite3_exec(catalog->db, "ROLLBACK", NULL, NULL, NULL);
	TAILQ_FOREACH_REVERSE(change, &catalog->writing, change_list, link) {
		if (change->applied && change->undo != NULL)
			change->undo(change);
		if (change->error.code == MG_OK)
			change->error = error;
	}
}

static void
run(struct catalog *catalog, struct offload *thread, struct task *task)
{
	void (*done)(struct task *) = task->done;

	if (!catalog->closing) {
		offload_submit(thread, task);
		return;
	}
	task->work(task);
	if (done != NULL)
		done(task);
}

static void changes_written(struct task *);

static void
write_next(struct catalog *catalog)
{
	if (catalog->busy || TAILQ_EMPTY(&catalog->waiting))
		return;
	catalog->busy = true;
	TAILQ_CONCAT(&catalog->writing, &catalog->waiting, link);
	catalog->write = (struct task){ .work = write_changes, .done = changes_written };
	run(catalog, catalog->writer, &catalog->write);
}

/* A recovery must not take a tenant whose database has yet to follow for an empty one. */
static void
log_changes(struct catalog *catalog)
{
	struct remote *remote = catalog->uses.remote;
	const struct change *change;

	if (catalog->written.length == 0)
		return;
	TAILQ_FOREACH(change, &catalog->writing, link)
		if (change->applied && change->fills != NULL)
			remote_mark_unstored(remote, change->fills, true);
	remote_log_add_all(remote_log_of(remote), &catalog->written);
	mg_buffer_free(&catalog->written);
}

static void
changes_written(struct task *task)
{
	struct catalog *catalog = CONTAINER_OF(task, struct catalog, write);
	struct change *change, *next;

	log_changes(catalog);
	TAILQ_FOREACH_SAFE(change, &catalog->writing, link, next)
		change->done(change);
	TAILQ_INIT(&catalog->writing);
	catalog->busy = false;
	write_next(catalog);
}

void
catalog_submit(struct catalog *catalog, struct change *change)
{
	change->error.code = MG_OK;
	change->applied = false;
	TAILQ_INSERT_TAIL(&catalog->waiting, change, link);
	write_next(catalog);
}

void
catalog_sweep(struct catalog *catalog, struct task *task)
{
	run(catalog, catalog->sweeper, task);
}

sqlite3 *
catalog_connection(struct catalog *catalog)
{
	return catalog->db;
}

void
catalog_finish(struct catalog *catalog)
{
	catalog->closing = true;
	if (catalog->writer != NULL)
		offload_free(catalog->writer);
	if (catalog->sweeper != NULL)
		offload_free(catalog->sweeper);
	catalog->writer = catalog->sweeper = NULL;
}
