#include "worker/db/indexes.h"

#include "worker/db/findings.h"
#include "worker/db/sql.h"
#include "worker/db/tables.h"
#include "worker/job.h"

#define TWIN "_mg_twin"

bool
indexes_any_computed(struct worker *worker, bool *out)
{
	int64_t any;
	bool ok = sql_integer(worker, "SELECT 1" INDEXES_COMPUTED " LIMIT 1", &any);

	*out = ok && any != 0;
	return ok;
}

/* Pages are checked before rows, and reported under a heading of stars. A table with damaged pages
 * is left alone, so that what can be read of it still is. */
static bool
check_table(struct worker *worker, const unsigned char *table, bool *damaged, bool *stale)
{
	sqlite3_stmt *check =
	    sql_prepare_made(worker, sqlite3_mprintf("PRAGMA main.integrity_check(%Q)", table));
	bool ok = check != NULL && sql_step(worker, check) == SQL_ROW;
	const char *first = ok ? (const char *)sqlite3_column_text(check, 0) : NULL;

	*damaged = (sqlite3_errcode(worker->db) & 0xff) == SQLITE_CORRUPT ||
	    (first != NULL && strncmp(first, "***", 3) == 0);
	*stale = first == NULL || strcmp(first, "ok") != 0;
	sqlite3_finalize(check);
	return ok ||
	    sql_forgive(worker, *damaged || worker->error.code == MG_MEMORY_LIMIT_EXCEEDED);
}

/* The check does not notice a row too many in a partial index. */
bool
indexes_find_stale(struct worker *worker, bool defaults, json_t *names)
{
	sqlite3_stmt *index = sql_prepare(worker,
	    "SELECT s.name, s.tbl_name, row_number() OVER (PARTITION BY s.tbl_name),"
	    " (SELECT partial FROM temp.pragma_index_list(s.tbl_name, 'main') WHERE name = s.name)" INDEXES_COMPUTED
	    " ORDER BY 2, 3");
	enum sql_step state = SQL_FAILED;
	bool ok = index != NULL, damaged = false, stale = false;

	if (ok)
		sqlite3_bind_int(index, 1, defaults);
	while (ok && (state = sql_step(worker, index)) == SQL_ROW) {
		const char *name = (const char *)sqlite3_column_text(index, 0);

		if (sqlite3_column_int(index, 2) == 1)
			ok = check_table(worker, sqlite3_column_text(index, 1), &damaged, &stale);
		if (ok && !damaged && (stale || sqlite3_column_int(index, 3) != 0) &&
		    json_array_append_new(names, json_string_nocheck(name)) != 0)
			ok = job_fail_memory(worker);
	}
	sqlite3_finalize(index);
	return ok && state == SQL_DONE;
}

static bool
reindex(struct worker *worker, const char *name)
{
	return sql_finish(
	    worker, sql_prepare_made(worker, sqlite3_mprintf("REINDEX main.\"%w\"", name)));
}

/* SQLite stores the first words of a definition in this one spelling. */
static bool
set_unique(struct worker *worker, const char *name, bool unique)
{
	return tables_edit_schema_made(worker,
	    sqlite3_mprintf(
		"UPDATE main.sqlite_schema SET sql = %Q || substr(sql, instr(upper(sql),"
		" 'INDEX')) WHERE type = 'index' AND name = %Q",
		unique ? "CREATE UNIQUE " : "CREATE ", name));
}

/* The index of a UNIQUE constraint has no definition to edit. So it trades pages with a plain index
 * of the same columns. Gives NULL for any other index. */
static bool
define_twin(struct worker *worker, const char *name, char **out)
{
	sqlite3_stmt *query = sql_prepare_made(worker,
	    sqlite3_mprintf(
		"SELECT format('CREATE INDEX main." TWIN " ON \"%%w\"(%%s)', s.tbl_name,"
		" group_concat(format('\"%%w\" COLLATE \"%%w\" %%s', k.name, k.coll,"
		" iif(k.\"desc\", 'DESC', '')) ORDER BY k.seqno))"
		" FROM main.sqlite_schema AS s, temp.pragma_index_xinfo(s.name, 'main') AS k"
		" WHERE s.type = 'index' AND s.name = %Q AND s.sql IS NULL AND k.cid >= 0"
		" GROUP BY s.name",
		name));
	enum sql_step state = query != NULL ? sql_step(worker, query) : SQL_FAILED;

	*out = state == SQL_ROW ? sqlite3_mprintf("%s", sqlite3_column_text(query, 0)) : NULL;
	sqlite3_finalize(query);
	return state == SQL_ROW ? *out != NULL || job_fail_memory(worker) : state == SQL_DONE;
}

static bool
reindex_with_duplicates(struct worker *worker, const char *name)
{
	char *twin;

	if (!define_twin(worker, name, &twin))
		return false;
	if (twin == NULL)
		return set_unique(worker, name, false) && reindex(worker, name) &&
		    set_unique(worker, name, true);
	return sql_finish(worker, sql_prepare_made(worker, twin)) &&
	    tables_edit_schema_made(worker,
		sqlite3_mprintf(
		    "WITH pair AS MATERIALIZED (SELECT rowid AS id, rootpage AS page"
		    " FROM main.sqlite_schema WHERE type = 'index' AND name IN (%Q, %Q))"
		    " UPDATE main.sqlite_schema"
		    " SET rootpage = (SELECT sum(page) FROM pair) - rootpage"
		    " WHERE rowid IN (SELECT id FROM pair)",
		    name, TWIN)) &&
	    sql_exec(worker, "DROP INDEX main." TWIN);
}

/* REINDEX computes every key before it changes a page. */
static bool
rebuild(struct worker *worker, const char *name, json_t *warnings)
{
	if (reindex(worker, name))
		return true;
	if (worker->error.code != MG_CONSTRAINT_FAILED)
		return sql_forgive(worker, false) &&
		    findings_add(worker, warnings, "index %s cannot be built again: %s", name,
			worker->error.message);
	return sql_forgive(worker, false) && reindex_with_duplicates(worker, name) &&
	    findings_add(worker, warnings, INDEXES_DUPLICATES, name);
}

bool
indexes_rebuild(struct worker *worker, const json_t *names, json_t *warnings)
{
	for (size_t i = 0; i < json_array_size(names); i++)
		if (!rebuild(worker, json_string_value(json_array_get(names, i)), warnings))
			return false;
	return true;
}
