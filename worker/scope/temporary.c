/* Where the values in a connection's temporary tables came from. A table of its own holds that, so
 * it is rolled back and ends with them. The tenant's record gets only the steps that lead from one
 * of its tables to another. */
#include "worker/db/counters.h"
#include "worker/db/sql.h"
#include "worker/db/tables.h"
#include "worker/job.h"
#include "worker/scope/private.h"

#define SOURCES "sqlite_mg_sources"
#define NAME " TEXT COLLATE NOCASE"

enum source_column {
	FROM_TABLE,
	FROM_COLUMN,
	TO_TABLE,
	TO_COLUMN
};

/* The first two are always of the tenant's file. The last is NULL where whole rows were made. */
static const char create_sql[] = "CREATE TABLE temp." SOURCES "(from_table" NAME
				 ", from_column" NAME ", to_table" NAME ", to_column" NAME ")";

static bool
has_sources(struct worker *worker)
{
	return sqlite3_table_column_metadata(
		   worker->db, "temp", SOURCES, NULL, NULL, NULL, NULL, NULL, NULL) == SQLITE_OK;
}

/* Frees the SQL. */
static bool
change(struct worker *worker, char *sql)
{
	struct mg_counters counters = counters_read(worker);
	bool ok = sql_finish(worker, sql_prepare_made(worker, sql));

	counters_write(worker, counters);
	return ok;
}

bool
temporary_keep(struct worker *worker, const struct columns_of *from, const struct columns_of *to)
{
	bool ok = has_sources(worker) || tables_create(worker, SOURCES, create_sql);

	for (const char *read = NULL; ok && (read = names_next(&from->columns, read)) != NULL;) {
		const char *set = names_next(&to->columns, NULL);

		do
			ok = change(worker,
			    sqlite3_mprintf("INSERT INTO temp." SOURCES " SELECT %Q, %Q, %Q, %Q"
					    " EXCEPT SELECT * FROM temp." SOURCES,
				from->table.data, read, to->table.data, set));
		while (ok && set != NULL && (set = names_next(&to->columns, set)) != NULL);
	}
	return ok;
}

/* Adds a step from each row's source: to that target, or without one to the row's own. Frees the
 * SQL. */
static bool
add_steps(struct worker *worker, char *sql, const struct columns_of *target)
{
	MG_AUTO_STATEMENT *row = sql_prepare_made(worker, sql);
	enum sql_step state = SQL_FAILED;
	bool ok = row != NULL;

	while (ok && (state = sql_step(worker, row)) == SQL_ROW) {
		struct columns_of from = { 0 }, to = { 0 };

		names_add_once(&from.table, sql_text(row, FROM_TABLE));
		names_add_once(&from.columns, sql_text(row, FROM_COLUMN));
		names_add_once(
		    &to.table, target != NULL ? target->table.data : sql_text(row, TO_TABLE));
		if (target != NULL && target->columns.length > 0)
			mg_buffer_add(&to.columns, target->columns.data, target->columns.length);
		else if (sqlite3_column_type(row, TO_COLUMN) != SQLITE_NULL)
			names_add_once(&to.columns, sql_text(row, TO_COLUMN));
		ok = sqlite3_errcode(worker->db) != SQLITE_NOMEM ? lineage_add(worker, &from, &to)
								 : job_fail_memory(worker);
		columns_of_free(&from);
		columns_of_free(&to);
	}
	return state == SQL_DONE;
}

/* Rows that lead to the tenant's file tell of generated columns, and have waited for its turn. */
bool
temporary_pass_on(struct worker *worker, const struct columns_of *from, const struct columns_of *to)
{
	bool ok;

	if (!has_sources(worker))
		return true;
	ok = is_temporary(to->table.data) ||
	    add_steps(worker,
		sqlite3_mprintf(
		    "SELECT * FROM temp." SOURCES " WHERE to_table NOT GLOB '" TEMPORARY "*'"),
		NULL);
	for (const char *read = NULL; ok && (read = names_next(&from->columns, read)) != NULL;)
		ok = add_steps(worker,
		    sqlite3_mprintf(
			"SELECT * FROM temp." SOURCES " WHERE to_table = %Q AND"
			" %Q COLLATE NOCASE = ifnull(to_column, from_column) ORDER BY 1",
			from->table.data, read),
		    to);
	return ok;
}

bool
temporary_note_rename(struct worker *worker, const char *from, const char *to)
{
	if (!has_sources(worker))
		return true;
	return change(worker,
	    sqlite3_mprintf(is_temporary(from)
		    ? "UPDATE temp." SOURCES " SET to_table = %Q WHERE to_table = %Q"
		    : "INSERT INTO temp." SOURCES " SELECT %Q, from_column, to_table, to_column"
		      " FROM temp." SOURCES " WHERE from_table = %Q",
		to, from));
}

bool
temporary_note_drop(struct worker *worker, const char *name)
{
	return !has_sources(worker) ||
	    change(worker,
		sqlite3_mprintf(
		    "DELETE FROM temp." SOURCES " WHERE to_table = '" TEMPORARY "%q'", name));
}
