#include "worker/migrate/ledger.h"

#include <bsd/string.h>
#include <inttypes.h>

#include "protocol/api/json.h"
#include "shm/clock.h"
#include "worker/db/limits.h"
#include "worker/db/sql.h"
#include "worker/db/tables.h"
#include "worker/job.h"
#include "worker/run/transaction.h"

/* A ledger has the second format from its first down on, which older versions would misread. */
#define FORMAT_UP_ONLY 1
#define FORMAT 2

#define CREATE_TABLE \
	"CREATE TABLE main.sqlite_mg_migrations(id INTEGER PRIMARY KEY, format INTEGER, kind TEXT, " \
	"version TEXT, name TEXT, checksum TEXT, statements INTEGER, time_ms INTEGER, " \
	"duration_ms INTEGER, query_id TEXT, state TEXT, orphans BLOB)"

static bool
is_unfinished(const char *kind)
{
	return strcmp(kind, MG_ROW_PARTIAL) == 0 || strcmp(kind, MG_ROW_REVERTING) == 0;
}

static void
set_state(struct ledger *ledger, const char *state)
{
	strlcpy(ledger->state.text, state, sizeof ledger->state.text);
}

static bool
read_end(struct worker *worker, struct ledger *ledger)
{
	sqlite3_stmt *last = sql_prepare(worker,
	    "SELECT format, state, kind, id FROM main.sqlite_mg_migrations ORDER BY id DESC LIMIT 1");
	enum sql_step step = last != NULL ? sql_step(worker, last) : SQL_FAILED;
	bool ok = step != SQL_FAILED;
	struct mg_id state;

	if (step == SQL_ROW) {
		set_state(ledger, sql_text(last, 1));
		if (is_unfinished(sql_text(last, 2)))
			ledger->partial_id = sqlite3_column_int64(last, 3);
		ledger->format = sqlite3_column_int64(last, 0);
		if (ledger->format != FORMAT_UP_ONLY && ledger->format != FORMAT)
			ok = mg_fail(&worker->error, MG_MIGRATION_REFUSED,
			    "its migration ledger has format %" PRId64
			    ", which needs a newer Mudguard",
			    ledger->format);
		else if (!mg_id_parse(ledger->state.text, strlen(ledger->state.text), &state))
			ok = mg_fail(&worker->error, MG_MIGRATION_REFUSED,
			    "its migration ledger is damaged; restore the tenant from a backup");
	}
	sqlite3_finalize(last);
	return ok;
}

bool
ledger_open(struct worker *worker, struct ledger *ledger)
{
	enum {
		HAS_TABLES = 1,
		HAS_LEDGER = 2
	};
	int64_t found = HAS_LEDGER;

	/* A ledger is never dropped, so the schema as last read can show that it exists. Otherwise
	 * one statement finds both facts, in one snapshot. */
	if (sqlite3_table_column_metadata(worker->db, "main", "sqlite_mg_migrations", NULL, NULL,
		NULL, NULL, NULL, NULL) != SQLITE_OK &&
	    !sql_integer(worker,
		"SELECT max(" TENANT_OBJECT ") + 2 * max(name = 'sqlite_mg_migrations') "
		"FROM main.sqlite_master",
		&found))
		return false;
	*ledger = (struct ledger){ .exists = (found & HAS_LEDGER) != 0 };
	set_state(ledger, found & HAS_TABLES ? MG_LEDGER_UNMANAGED : MG_LEDGER_EMPTY);
	return !ledger->exists || read_end(worker, ledger);
}

static json_t *
nullable_text(sqlite3_stmt *row, int column)
{
	return sqlite3_column_type(row, column) == SQLITE_NULL
	    ? json_null()
	    : mg_json_text(sql_text(row, column));
}

bool
ledger_describe(struct worker *worker, struct ledger *ledger, json_t *answer)
{
	json_t *rows = json_array();
	enum sql_step step = SQL_FAILED;
	sqlite3_stmt *row;

	if (json_object_set_new(answer, "ledger", rows) != 0)
		return job_fail_memory(worker);
	if (!ledger->exists)
		return true;
	/* A down may drop what a repeatable migration made, so it makes their rows void too. */
	row = sql_prepare(worker,
	    "SELECT kind, version, name, checksum, statements, state, typeof(orphans) = 'text',"
	    " id <= iif(version IS NULL AND kind = 'applied',"
	    "  max(reverted) OVER (), max(reverted) OVER (PARTITION BY version)) "
	    "FROM (SELECT *, iif(kind = 'reverted', id, 0) AS reverted"
	    " FROM main.sqlite_mg_migrations) ORDER BY id");
	while (row != NULL && (step = sql_step(worker, row)) == SQL_ROW) {
		set_state(ledger, sql_text(row, 5));
		if (sqlite3_column_int(row, 7))
			continue;
		if (json_array_append_new(rows,
			json_pack("{so so so so sI so*}", "kind", nullable_text(row, 0), "version",
			    nullable_text(row, 1), "name", nullable_text(row, 2), "checksum",
			    nullable_text(row, 3), "statements", sqlite3_column_int64(row, 4),
			    "backfill", sqlite3_column_int(row, 6) ? json_true() : NULL)) != 0) {
			job_fail_memory(worker);
			break;
		}
	}
	sqlite3_finalize(row);
	return step == SQL_DONE;
}

bool
ledger_resume(struct worker *worker, const struct ledger *ledger, const struct ledger_row *next,
    struct mg_buffer *orphans, bool *has_orphans)
{
	sqlite3_stmt *row;
	bool ok;

	if (ledger->partial_id == 0)
		return true;
	row = sql_prepare(worker,
	    "SELECT version IS ?2 AND (kind = 'reverting') = ?3, name, orphans,"
	    " iif(kind = 'reverting', 'undone', 'applied') FROM main.sqlite_mg_migrations WHERE id = ?1");
	if (row == NULL)
		return false;
	sqlite3_bind_int64(row, 1, ledger->partial_id);
	sqlite3_bind_text(row, 2, next->version, -1, SQLITE_STATIC);
	sqlite3_bind_int(row, 3, next->down);
	ok = sql_step(worker, row) != SQL_FAILED;
	if (ok && (orphans == NULL || !sqlite3_column_int(row, 0))) {
		ok = mg_fail(&worker->error, MG_MIGRATION_REFUSED,
		    "%s is partly %s, and must be finished first", sql_text(row, 1),
		    sql_text(row, 3));
	} else if (ok && (*has_orphans = sqlite3_column_type(row, 2) == SQLITE_BLOB)) {
		ok = mg_buffer_add(orphans, sqlite3_column_blob(row, 2),
			 (size_t)sqlite3_column_bytes(row, 2)) ||
		    job_fail_memory(worker);
	}
	sqlite3_finalize(row);
	return ok;
}

bool
ledger_position(struct worker *worker, const struct ledger *ledger, json_t **out)
{
	enum sql_step step = SQL_FAILED;
	sqlite3_stmt *row;

	*out = NULL;
	if (ledger->partial_id == 0)
		return true;
	row = sql_prepare(worker,
	    "SELECT orphans FROM main.sqlite_mg_migrations WHERE id = ? AND typeof(orphans) = 'text'");
	if (row != NULL) {
		sqlite3_bind_int64(row, 1, ledger->partial_id);
		step = sql_step(worker, row);
	}
	if (step == SQL_ROW)
		*out = mg_json_parse(sql_text(row, 0), strlen(sql_text(row, 0)), &worker->error);
	sqlite3_finalize(row);
	return step == SQL_DONE || *out != NULL;
}

/* The ledger is exempt from the tenant's limits, and the tenant's cached pages are not. */
static bool
begin_write(struct worker *worker)
{
	return transaction_write(worker) && limits_cover_commit(worker) && limits_lift(worker);
}

static bool
end_write(struct worker *worker)
{
	return limits_cover_commit(worker) && limits_restore(worker);
}

bool
ledger_move(struct worker *worker, const struct ledger *ledger, const char *position)
{
	sqlite3_stmt *update;

	if (!begin_write(worker) ||
	    (update = sql_prepare(
		 worker, "UPDATE main.sqlite_mg_migrations SET orphans = ? WHERE id = ?")) == NULL)
		return false;
	sqlite3_bind_text(update, 1, position, -1, SQLITE_STATIC);
	sqlite3_bind_int64(update, 2, ledger->partial_id);
	return sql_finish(worker, update) && end_write(worker);
}

/* Times, ids and a backfill's position stay out of it, so that tenants with one history have one
 * state. */
static bool
advance_state(struct worker *worker, struct ledger *ledger, const struct ledger_row *row)
{
	struct mg_buffer text = { 0 };
	struct mg_id state;

	if (!mg_buffer_printf(&text, "%s\n%s\n%s\n%s\n%" PRId64 "\n%s%s", ledger->state.text,
		row->kind, row->version != NULL ? row->version : "",
		row->checksum != NULL ? row->checksum : "", row->statements, row->name,
		row->position != NULL ? "\nbackfill" : "")) {
		mg_buffer_free(&text);
		return job_fail_memory(worker);
	}
	state = mg_id_hash(text.data, text.length);
	ledger->state = mg_id_format(&state);
	mg_buffer_free(&text);
	return true;
}

static bool
write_row(struct worker *worker, struct ledger *ledger, const struct ledger_row *row)
{
	sqlite3_stmt *insert = sql_prepare(worker,
	    "REPLACE INTO main.sqlite_mg_migrations VALUES (nullif(?, 0), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
	struct mg_id_text query_id = mg_id_format(&worker->job.query_id);
	int n = 0;

	if (insert == NULL)
		return false;
	sqlite3_bind_int64(insert, ++n, ledger->partial_id);
	sqlite3_bind_int64(insert, ++n, ledger->format);
	sqlite3_bind_text(insert, ++n, row->kind, -1, SQLITE_STATIC);
	sqlite3_bind_text(insert, ++n, row->version, -1, SQLITE_STATIC);
	sqlite3_bind_text(insert, ++n, row->name, -1, SQLITE_STATIC);
	sqlite3_bind_text(insert, ++n, row->checksum, -1, SQLITE_STATIC);
	sqlite3_bind_int64(insert, ++n, row->statements);
	sqlite3_bind_int64(insert, ++n, mg_unix_ms());
	sqlite3_bind_int64(insert, ++n, row->duration_ms);
	sqlite3_bind_text(insert, ++n, query_id.text, -1, SQLITE_STATIC);
	sqlite3_bind_text(insert, ++n, ledger->state.text, -1, SQLITE_STATIC);
	if (row->position != NULL)
		sqlite3_bind_text(insert, ++n, row->position, -1, SQLITE_STATIC);
	else if (row->orphans != NULL)
		sqlite3_bind_blob64(insert, ++n, row->orphans->length > 0 ? row->orphans->data : "",
		    row->orphans->length, SQLITE_STATIC);
	return sql_finish(worker, insert);
}

bool
ledger_append(struct worker *worker, struct ledger *ledger, const struct ledger_row *row)
{
	int64_t tenant_rowid = sqlite3_last_insert_rowid(worker->db);

	ledger->format = row->down || ledger->format == FORMAT ? FORMAT : FORMAT_UP_ONLY;
	if (!begin_write(worker) ||
	    (!ledger->exists && !tables_create(worker, "sqlite_mg_migrations", CREATE_TABLE)) ||
	    !advance_state(worker, ledger, row) || !write_row(worker, ledger, row))
		return false;
	ledger->exists = true;
	ledger->partial_id = is_unfinished(row->kind) ? sqlite3_last_insert_rowid(worker->db) : 0;
	/* The file's next statement may ask for the row that its last one inserted. */
	sqlite3_set_last_insert_rowid(worker->db, tenant_rowid);
	return end_write(worker);
}
