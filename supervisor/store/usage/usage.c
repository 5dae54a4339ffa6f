#include "supervisor/store/usage/usage.h"

#include <bsd/string.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "protocol/sqlite/statement.h"
#include "protocol/system/datadir.h"
#include "supervisor/base/log.h"
#include "supervisor/store/catalog/change.h"
#include "supervisor/store/catalog/folder.h"

#define APPLICATION_ID 0x4d477573 /* "MGus" */
#define VERSION 1
#define NICENESS 5
#define BUSY_TIMEOUT_MS 2000 /* an operator may be looking at it */
#define MOST_UNSAVED 100000

#define COLUMNS "hour_ms, tenant, node, name, queries, rows_read, rows_written, cpu_us, size_bytes"
/* Sums stop at what JSON holds exactly. */
#define CAPPED(sum) "CAST(min(" sum ", 9007199254740991) AS INTEGER)"
#define ADD(column) #column " = " CAPPED(#column " + excluded." #column)
#define MOST(column) #column " = max(" #column ", excluded." #column ")"
#define TOTAL(column) CAPPED("total(" #column ")")
#define UPSERT(merge) \
	"INSERT INTO usage(" COLUMNS \
	") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET " merge(queries) ", " merge( \
	    rows_read) ", " merge(rows_written) ", " merge(cpu_us) ", " MOST(size_bytes)

static const char schema[] =
    "CREATE TABLE node(id BLOB NOT NULL) STRICT;"
    "INSERT INTO node VALUES (randomblob(16));"
    "CREATE TABLE usage(hour_ms INTEGER, tenant BLOB, node BLOB, name TEXT NOT NULL,"
    " queries INTEGER NOT NULL, rows_read INTEGER NOT NULL, rows_written INTEGER NOT NULL,"
    " cpu_us INTEGER NOT NULL, size_bytes INTEGER NOT NULL,"
    " PRIMARY KEY (hour_ms, tenant, node)) STRICT, WITHOUT ROWID;"
    "CREATE INDEX usage_by_name ON usage(name);";

/* All but the thread's handle belongs to the thread. */
struct usage_file {
	struct offload *thread;
	sqlite3 *db;
	struct mg_id node;
	struct mg_buffer unsaved;
	struct mg_error failure; /* of the last attempt to save */
};

struct addition {
	struct task task;
	struct usage_file *file;
	struct mg_buffer rows;
	int64_t keep_since_ms;
};

static bool
fail(const struct usage_file *file, struct mg_error *error)
{
	return mg_fail(error, MG_UNAVAILABLE, USAGE_FILE ": %s", sqlite3_errmsg(file->db));
}

static bool
run(struct usage_file *file, struct mg_error *error, const char *format, ...)
{
	va_list arguments;
	char *sql;
	bool ok;

	va_start(arguments, format);
	sql = sqlite3_vmprintf(format, arguments);
	va_end(arguments);
	ok = sql != NULL && sqlite3_exec(file->db, sql, NULL, NULL, NULL) == SQLITE_OK;
	sqlite3_free(sql);
	return ok || fail(file, error);
}

static bool
first_row(struct usage_file *file, const char *sql, sqlite3_stmt **row, struct mg_error *error)
{
	return (sqlite3_prepare_v2(file->db, sql, -1, row, NULL) == SQLITE_OK &&
		   sqlite3_step(*row) == SQLITE_ROW) ||
	    fail(file, error);
}

static struct mg_id
column_id(sqlite3_stmt *row, int column)
{
	const void *bytes = sqlite3_column_blob(row, column);
	struct mg_id id = { 0 };

	if (sqlite3_column_bytes(row, column) == sizeof id.bytes && bytes != NULL)
		memcpy(id.bytes, bytes, sizeof id.bytes);
	return id;
}

static void
bind_id(sqlite3_stmt *statement, int index, const struct mg_id *id)
{
	sqlite3_bind_blob(statement, index, id->bytes, sizeof id->bytes, SQLITE_STATIC);
}

static bool
check_schema(struct usage_file *file, struct mg_error *error)
{
	MG_AUTO_STATEMENT *header = NULL, *node = NULL;
	int application, version;

	if (!first_row(
		file, "SELECT * FROM pragma_application_id, pragma_user_version", &header, error))
		return false;
	application = sqlite3_column_int(header, 0);
	version = sqlite3_column_int(header, 1);
	sqlite3_reset(header);
	if (application != 0 && (application != APPLICATION_ID || version != VERSION))
		return mg_fail(
		    error, MG_UNAVAILABLE, USAGE_FILE " is not of a format that this mgd reads");
	if (application == 0 &&
	    !run(file, error,
		"PRAGMA journal_mode = WAL; BEGIN; PRAGMA application_id = %d;"
		" PRAGMA user_version = %d; %s COMMIT",
		APPLICATION_ID, VERSION, schema))
		return false;
	if (!first_row(file, "SELECT id FROM node", &node, error))
		return false;
	file->node = column_id(node, 0);
	return true;
}

/* Also rolls back, and leaves the next attempt to find a file that has been mended or moved away.
 */
static void
disconnect(struct usage_file *file)
{
	sqlite3_close(file->db);
	file->db = NULL;
}

static bool
connect_to(struct usage_file *file, struct mg_error *error)
{
	int fd;

	if (file->db != NULL)
		return true;
	if ((fd = open(USAGE_FILE, O_WRONLY | O_CREAT | O_CLOEXEC, 0600)) == -1)
		return mg_fail_errno(error, "could not open " USAGE_FILE);
	close(fd);
	if (sqlite3_open_v2(USAGE_FILE, &file->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
		NULL) != SQLITE_OK)
		return fail(file, error);
	sqlite3_busy_timeout(file->db, BUSY_TIMEOUT_MS);
	return run(file, error,
		   "PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 100;"
		   " PRAGMA journal_size_limit = 1000000; PRAGMA cache_size = -512") &&
	    check_schema(file, error);
}

/* A row with no node is this one's. */
static bool
upsert(
    struct usage_file *file, const char *sql, const struct mg_buffer *rows, struct mg_error *error)
{
	MG_AUTO_STATEMENT *insert = NULL;

	if (sqlite3_prepare_v2(file->db, sql, -1, &insert, NULL) != SQLITE_OK)
		return fail(file, error);
	for (size_t at = 0; at < rows->length; at += sizeof(struct usage_row)) {
		const struct usage_row *row = (const void *)(rows->data + at);
		int index = 0;

		sqlite3_bind_int64(insert, ++index, row->hour_ms);
		bind_id(insert, ++index, &row->tenant);
		bind_id(insert, ++index, mg_id_is_zero(&row->node) ? &file->node : &row->node);
		sqlite3_bind_text(insert, ++index, row->name, -1, SQLITE_STATIC);
		sqlite3_bind_int64(insert, ++index, row->queries);
		sqlite3_bind_int64(insert, ++index, row->rows_read);
		sqlite3_bind_int64(insert, ++index, row->rows_written);
		sqlite3_bind_int64(insert, ++index, row->cpu_us);
		sqlite3_bind_int64(insert, ++index, row->size_bytes);
		if (sqlite3_step(insert) != SQLITE_DONE)
			return fail(file, error);
		sqlite3_reset(insert);
	}
	return true;
}

static void
keep_unsaved(struct usage_file *file, const struct mg_buffer *rows)
{
	if ((file->unsaved.length + rows->length) / sizeof(struct usage_row) > MOST_UNSAVED ||
	    !mg_buffer_add(&file->unsaved, rows->data, rows->length))
		log_event("usage-failed", "lost=%zu: too many rows wait for the disk",
		    rows->length / sizeof(struct usage_row));
}

static void
save(struct task *task)
{
	struct addition *addition = CONTAINER_OF(task, struct addition, task);
	struct usage_file *file = addition->file;
	struct mg_buffer *rows = &addition->rows;
	struct mg_error error;

	for (size_t at = 0; at < rows->length; at += sizeof(struct usage_row)) {
		struct usage_row *row = (void *)(rows->data + at);

		row->size_bytes = folder_file_size(row->name, MG_FILE_DATABASE) +
		    folder_file_size(row->name, MG_FILE_DATABASE "-wal");
	}
	if (rows->length + file->unsaved.length == 0) {
		/* An idle server writes nothing. */
	} else if (connect_to(file, &error) && run(file, &error, "BEGIN IMMEDIATE") &&
	    upsert(file, UPSERT(ADD), &file->unsaved, &error) &&
	    upsert(file, UPSERT(ADD), rows, &error) &&
	    run(file, &error, "DELETE FROM usage WHERE hour_ms <= %lld; COMMIT",
		(long long)(addition->keep_since_ms - USAGE_HOUR_MS))) {
		mg_buffer_free(&file->unsaved);
		file->failure.code = MG_OK;
	} else {
		if (file->failure.code == MG_OK)
			log_event("usage-failed", "%s", error.message);
		file->failure = error;
		disconnect(file);
		keep_unsaved(file, rows);
	}
	mg_buffer_free(rows);
	free(addition);
}

void
usage_add(struct usage_file *file, struct mg_buffer *rows, int64_t keep_since_ms)
{
	struct addition *addition = malloc(sizeof *addition);

	if (addition == NULL)
		return;
	*addition = (struct addition){ { .work = save }, file, *rows, keep_since_ms };
	*rows = (struct mg_buffer){ 0 };
	offload_submit(file->thread, &addition->task);
}

/* The statement has ?1 to ?6 in the order of the request's fields. */
static bool
visit(struct usage_request *request, const char *head, const char *tail)
{
	struct usage_file *file = request->file;
	char *sql =
	    sqlite3_mprintf("%s FROM usage WHERE %s AND %s AND hour_ms >= ?3 AND hour_ms < ?4"
			    " AND (hour_ms > ?3 OR tenant > ?5) %s",
		head, mg_id_is_zero(&request->tenant) ? "1" : "tenant = ?1",
		request->name[0] == '\0' ? "1" : "name = ?2", tail);
	MG_AUTO_STATEMENT *select = NULL;
	int result = sqlite3_prepare_v2(file->db, sql, -1, &select, NULL), index = 0;

	sqlite3_free(sql);
	if (result != SQLITE_OK)
		return fail(file, &request->error);
	bind_id(select, ++index, &request->tenant);
	sqlite3_bind_text(select, ++index, request->name, -1, SQLITE_STATIC);
	sqlite3_bind_int64(select, ++index, request->since_ms);
	sqlite3_bind_int64(select, ++index, request->until_ms);
	bind_id(select, ++index, &request->after);
	sqlite3_bind_int64(select, ++index, request->limit);
	while ((result = sqlite3_step(select)) == SQLITE_ROW) {
		struct usage_row row = { .hour_ms = sqlite3_column_int64(select, index = 0) };

		row.tenant = column_id(select, ++index);
		row.node = column_id(select, ++index);
		strlcpy(row.name, catalog_text(select, ++index), sizeof row.name);
		row.queries = sqlite3_column_int64(select, ++index);
		row.rows_read = sqlite3_column_int64(select, ++index);
		row.rows_written = sqlite3_column_int64(select, ++index);
		row.cpu_us = sqlite3_column_int64(select, ++index);
		row.size_bytes = sqlite3_column_int64(select, ++index);
		mg_buffer_add(&request->rows, &row, sizeof row);
	}
	return result == SQLITE_DONE || fail(file, &request->error);
}

static bool
act(struct usage_request *request)
{
	struct usage_file *file = request->file;
	struct mg_error *error = &request->error;

	switch (request->action) {
	case USAGE_LIST:
		return visit(request,
		    "SELECT hour_ms, tenant, NULL, name, " TOTAL(queries) ", " TOTAL(
			rows_read) ", " TOTAL(rows_written) ", " TOTAL(cpu_us) ", max(size_bytes)",
		    "GROUP BY hour_ms, tenant ORDER BY hour_ms, tenant LIMIT ?6");
	case USAGE_EXPORT:
		return visit(request, "SELECT " COLUMNS, "");
	case USAGE_IMPORT:
		return run(file, error, "BEGIN IMMEDIATE") &&
		    upsert(file, UPSERT(MOST), &request->rows, error) && run(file, error, "COMMIT");
	default:
		return visit(request, "DELETE", "");
	}
}

/* While rows are unsaved, any answer would lack them. */
static void
work(struct task *task)
{
	struct usage_request *request = CONTAINER_OF(task, struct usage_request, task);
	struct usage_file *file = request->file;

	request->error = file->failure;
	if (request->error.code == MG_OK && !(connect_to(file, &request->error) && act(request)))
		disconnect(file);
}

static void
worked(struct task *task)
{
	struct usage_request *request = CONTAINER_OF(task, struct usage_request, task);

	request->done(request);
}

void
usage_ask(struct usage_file *file, struct usage_request *request)
{
	request->file = file;
	request->task = (struct task){ .work = work, .done = worked };
	offload_submit(file->thread, &request->task);
}

struct usage_file *
usage_open(struct event_base *base)
{
	struct usage_file *file = calloc(1, sizeof *file);

	if (file != NULL && (file->thread = offload_new(base, "mgd-usage", NICENESS)) != NULL)
		return file;
	free(file);
	return NULL;
}

void
usage_close(struct usage_file *file)
{
	offload_free(file->thread);
	disconnect(file);
	mg_buffer_free(&file->unsaved);
	free(file);
}
