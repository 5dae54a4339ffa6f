#include "worker/scope/lineage.h"

#include "shm/clock.h"
#include "worker/db/counters.h"
#include "worker/db/sql.h"
#include "worker/db/tables.h"
#include "worker/job.h"

static const char create_sql[] =
    "CREATE TABLE main." LINEAGE_TABLE "(id INTEGER PRIMARY KEY, at_ms INTEGER NOT NULL, "
    "from_table TEXT NOT NULL, from_column TEXT, to_table TEXT NOT NULL, to_column TEXT)";

static bool
add_step(struct worker *worker, const struct lineage_step *step)
{
	struct mg_counters counters = counters_read(worker);
	bool ok = tables_create(worker, LINEAGE_TABLE, create_sql) &&
	    sql_finish(worker,
		sql_prepare_made(worker,
		    sqlite3_mprintf("INSERT INTO main." LINEAGE_TABLE
				    " VALUES (NULL, %lld, %Q, %Q, %Q, %Q)",
			(long long)mg_unix_ms(), step->from_table, step->from_column,
			step->to_table, step->to_column)));

	counters_write(worker, counters);
	return ok;
}

/* ALTER TABLE [schema.]table RENAME [[COLUMN] old] TO new */
bool
lineage_note_rename(struct worker *worker, const struct statement *statement)
{
	struct mg_lexer text = { statement->text, statement->text + statement->length };
	MG_AUTO_BUFFER table = { 0 };
	MG_AUTO_BUFFER old = { 0 };
	MG_AUTO_BUFFER new = { 0 };
	struct mg_token name, token, column = { 0 };

	mg_lexer_next(&text);
	mg_lexer_next(&text);
	do {
		name = mg_lexer_next(&text);
		token = mg_lexer_next(&text);
	} while (mg_token_is_symbol(token, "."));
	if (!statement->facts.writes_main || !mg_token_is(token, "RENAME"))
		return true;
	while ((token = mg_lexer_next(&text)).kind != MG_TOKEN_END && !mg_token_is(token, "TO"))
		column = token;
	mg_token_unquote(&table, name);
	mg_token_unquote(&new, mg_lexer_next(&text));
	if (column.kind != MG_TOKEN_END)
		mg_token_unquote(&old, column);
	if (!mg_buffer_puts(&table, "") || !mg_buffer_puts(&old, "") || !mg_buffer_puts(&new, ""))
		return job_fail_memory(worker);
	return add_step(worker,
	    column.kind != MG_TOKEN_END
		? &(struct lineage_step){ table.data, old.data, table.data, new.data }
		: &(struct lineage_step){ table.data, NULL, new.data, NULL });
}

bool
lineage_each(struct worker *worker, int64_t since_ms,
    bool (*see)(struct worker *, const struct lineage_step *))
{
	sqlite3_stmt *row = sql_prepare(worker,
	    "SELECT from_table, from_column, to_table, to_column FROM main." LINEAGE_TABLE
	    " WHERE at_ms >= ?1 ORDER BY id");
	enum sql_step state = SQL_FAILED;
	bool ok = row != NULL && sqlite3_bind_int64(row, 1, since_ms) == SQLITE_OK;

	while (ok && (state = sql_step(worker, row)) == SQL_ROW) {
		struct lineage_step step = { sql_text(row, 0),
			(const char *)sqlite3_column_text(row, 1), sql_text(row, 2),
			(const char *)sqlite3_column_text(row, 3) };

		ok = sqlite3_errcode(worker->db) != SQLITE_NOMEM ? see(worker, &step)
								 : job_fail_memory(worker);
	}
	sqlite3_finalize(row);
	return state == SQL_DONE;
}
