#include "tools/mgctl/sql/shadow.h"

#include "tools/mgctl/frame/report.h"

#define SHADOWS "SELECT 1 FROM pragma_table_list WHERE type = 'shadow' AND schema = "

/* One table of each module shows how it names its shadow tables. */
static const char setup_sql[] =
    "PRAGMA journal_mode=OFF; ATTACH ':memory:' AS model;"
    "CREATE VIRTUAL TABLE model.a USING fts5(x); CREATE VIRTUAL TABLE model.b USING fts4(x);"
    "CREATE VIRTUAL TABLE model.c USING rtree(id, x, y); BEGIN";

/* Yields queries, which yield the statements for the server. */
static const char plan_sql[] =
    "WITH tables AS (SELECT name, type, printf('\"%w\"', name) AS quoted FROM pragma_table_list"
    "  WHERE schema = 'main' AND name <> 'sqlite_schema'),"
    " shadows AS (SELECT name FROM tables WHERE type = 'shadow'),"
    " copied AS (SELECT * FROM tables WHERE type = 'virtual' AND"
    "  (name || '_content' IN shadows OR name || '_node' IN shadows))"
    /* Some exports have the rows twice, the first time without their rowids. */
    " SELECT printf('SELECT %Q', printf('DELETE FROM %s;', quoted)) FROM copied"
    /* The options of FTS5. */
    " UNION ALL SELECT printf('SELECT %Q || quote(k) || '','' || quote(v) || '');''"
    "  FROM \"%w_config\" WHERE k <> ''version''',"
    "  printf('INSERT INTO %s(%s,rank) VALUES(', quoted, quoted), name)"
    "  FROM tables WHERE type = 'virtual' AND name || '_config' IN shadows"
    /* The rows of a table that keeps its own. */
    " UNION ALL SELECT (SELECT printf('SELECT %Q || %s || '');'' FROM %s',"
    "  printf('INSERT INTO %s(%s) VALUES(', quoted, group_concat(field)),"
    "  group_concat('quote(' || field || ')', ' || '','' || '), quoted)"
    "  FROM (SELECT '_rowid_' AS field"
    "   UNION ALL SELECT printf('\"%w\"', name) FROM pragma_table_xinfo(copied.name)"
    "   WHERE NOT hidden OR name NOT IN (copied.name, 'rank', 'docid', '__langid')))"
    "  FROM copied"
    /* A full-text index of another table's rows. */
    " UNION ALL SELECT printf('SELECT %Q',"
    "  printf('INSERT INTO %s(%s) VALUES(''rebuild'');', quoted, quoted))"
    "  FROM tables WHERE type = 'virtual' AND name || '_content' NOT IN shadows AND"
    "  (name || '_data' IN shadows OR name || '_segdir' IN shadows)";

static bool
open_database(struct shadows *shadows)
{
	return shadows->db != NULL ||
	    (sqlite3_open("", &shadows->db) == SQLITE_OK &&
		/* With two arguments, fts3_tokenizer() takes a raw pointer. */
		sqlite3_db_config(shadows->db, SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, 0, NULL) ==
		    SQLITE_OK &&
		sqlite3_exec(shadows->db, setup_sql, NULL, NULL, NULL) == SQLITE_OK);
}

static int
stop_at_row(void *unused, int count, char **values, char **names)
{
	(void)unused, (void)count, (void)values, (void)names;
	return 1;
}

/* The format is SQLite's. SQLITE_ABORT means that it gave a row. */
static int
execute(struct shadows *shadows, const char *format, ...)
{
	int code = SQLITE_ERROR;
	va_list args;
	char *sql;

	va_start(args, format);
	sql = must(sqlite3_vmprintf(format, args));
	va_end(args);
	if (open_database(shadows))
		code = sqlite3_exec(shadows->db, sql, stop_at_row, NULL, NULL);
	sqlite3_free(sql);
	return code;
}

bool
shadow_possible(struct shadows *shadows, const char *name)
{
	return execute(shadows, SHADOWS "'model' AND %Q GLOB '*' || substr(name, 2)", name) ==
	    SQLITE_ABORT;
}

bool
shadow_is(struct shadows *shadows, const char *name)
{
	return execute(shadows, SHADOWS "'main' AND arg = %Q", name) == SQLITE_ABORT;
}

bool
shadows_run(struct shadows *shadows, const char *sql, size_t length)
{
	return execute(shadows, "%.*s", (int)length, sql) == SQLITE_OK;
}

bool
shadows_define(struct shadows *shadows, const char *name, const char *definition, bool external)
{
	return (!external ||
		   execute(shadows, "DROP TABLE IF EXISTS \"%w_content\"", name) == SQLITE_OK) &&
	    execute(shadows,
		"PRAGMA writable_schema=ON; INSERT INTO sqlite_schema VALUES "
		"('table', %Q, %Q, 0, %Q); PRAGMA writable_schema=RESET",
		name, name, definition) == SQLITE_OK;
}

/* Leaves the text of the next row, or NULL after the last. */
static bool
step(sqlite3_stmt *statement, const char **text)
{
	int code = sqlite3_step(statement);

	*text = code == SQLITE_ROW ? (const char *)sqlite3_column_text(statement, 0) : NULL;
	return *text != NULL || code == SQLITE_DONE;
}

bool
shadows_next(struct shadows *shadows, const char **sql)
{
	const char *query;

	*sql = NULL;
	if (shadows->plan == NULL &&
	    (sqlite3_exec(shadows->db, "COMMIT; PRAGMA writable_schema=RESET", NULL, NULL, NULL) !=
		    SQLITE_OK ||
		sqlite3_prepare_v2(shadows->db, plan_sql, -1, &shadows->plan, NULL) != SQLITE_OK))
		return false;
	while (shadows->rows == NULL || (step(shadows->rows, sql) && *sql == NULL)) {
		sqlite3_finalize(shadows->rows);
		shadows->rows = NULL;
		if (!step(shadows->plan, &query))
			return false;
		if (query == NULL)
			return true;
		if (sqlite3_prepare_v2(shadows->db, query, -1, &shadows->rows, NULL) != SQLITE_OK)
			return false;
	}
	return *sql != NULL;
}

const char *
shadows_problem(const struct shadows *shadows)
{
	return sqlite3_errmsg(shadows->db);
}

void
shadows_close(struct shadows *shadows)
{
	sqlite3_finalize(shadows->rows);
	sqlite3_finalize(shadows->plan);
	sqlite3_close(shadows->db);
}
