#include "tools/mgctl/sql/shadow.h"

#include <string.h>

#include "protocol/count.h"
#include "tools/mgctl/frame/report.h"

/* As FTS5, FTS3 and 4, and R*Tree write them. */
static const struct {
	const char *suffix, *definition;
} signatures[] = {
	{ "_data", "(id INTEGER PRIMARY KEY, block BLOB)" },
	{ "_idx", "(segid, term, pgno, PRIMARY KEY(segid, term))" },
	{ "_content", "(id INTEGER PRIMARY KEY, c0" },
	{ "_docsize", "(id INTEGER PRIMARY KEY, sz BLOB" },
	{ "_config", "(k PRIMARY KEY, v) WITHOUT ROWID" },
	{ "_content", "(docid INTEGER PRIMARY KEY, 'c0" },
	{ "_segments", "(blockid INTEGER PRIMARY KEY, block BLOB)" },
	{ "_segdir", "(level INTEGER,idx INTEGER,start_block INTEGER," },
	{ "_docsize", "(docid INTEGER PRIMARY KEY, size BLOB)" },
	{ "_stat", "(id INTEGER PRIMARY KEY, value BLOB)" },
	{ "_rowid", "(rowid INTEGER PRIMARY KEY,nodeno" },
	{ "_node", "(nodeno INTEGER PRIMARY KEY,data" },
	{ "_parent", "(nodeno INTEGER PRIMARY KEY,parentnode" },
};

/* Yields queries, which yield the statements for the server. */
static const char plan_sql[] =
    "WITH tables AS (SELECT name, type, printf('\"%w\"', name) AS quoted FROM pragma_table_list"
    "  WHERE schema = 'main' AND name <> 'sqlite_schema'),"
    " shadows AS (SELECT name FROM tables WHERE type = 'shadow'),"
    " copied AS (SELECT * FROM tables WHERE type = 'table' OR type = 'virtual' AND"
    "  (name || '_content' IN shadows OR name || '_node' IN shadows))"
    /* A table that only looked like a shadow table is passed on after all. */
    " SELECT printf('SELECT %Q', sql || ';') FROM tables JOIN sqlite_schema USING (name)"
    "  WHERE tables.type = 'table'"
    /* The options of FTS5. */
    " UNION ALL SELECT printf('SELECT %Q || quote(k) || '','' || quote(v) || '');''"
    "  FROM \"%w_config\" WHERE k <> ''version''',"
    "  printf('INSERT INTO %s(%s,rank) VALUES(', quoted, quoted), name)"
    "  FROM tables WHERE type = 'virtual' AND name || '_config' IN shadows"
    /* The rows of a table that keeps its own. */
    " UNION ALL SELECT (SELECT printf('SELECT %Q || %s || '');'' FROM %s',"
    "  printf('INSERT INTO %s(%s) VALUES(', quoted, group_concat(field)),"
    "  group_concat('quote(' || field || ')', ' || '','' || '), quoted)"
    "  FROM (SELECT '_rowid_' AS field WHERE copied.type = 'virtual'"
    "   UNION ALL SELECT printf('\"%w\"', name) FROM pragma_table_xinfo(copied.name)"
    "   WHERE NOT hidden OR name NOT IN (copied.name, 'rank', 'docid', '__langid')))"
    "  FROM copied"
    /* A full-text index of another table's rows. */
    " UNION ALL SELECT printf('SELECT %Q',"
    "  printf('INSERT INTO %s(%s) VALUES(''rebuild'');', quoted, quoted))"
    "  FROM tables WHERE type = 'virtual' AND name || '_content' NOT IN shadows AND"
    "  (name || '_data' IN shadows OR name || '_segdir' IN shadows)";

bool
shadow_recognize(const char *name, const char *definition)
{
	const char *suffix = strrchr(name, '_');

	for (size_t i = 0; suffix != NULL && i < MG_COUNT(signatures); i++)
		if (strcmp(suffix, signatures[i].suffix) == 0 &&
		    strncmp(definition, signatures[i].definition,
			strlen(signatures[i].definition)) == 0)
			return true;
	return false;
}

bool
shadows_has(const struct shadows *shadows, const char *name)
{
	return json_object_get(shadows->names, name) != NULL;
}

static bool
open_database(struct shadows *shadows)
{
	shadows->names = must(json_object());
	return sqlite3_open("", &shadows->db) == SQLITE_OK &&
	    /* With two arguments, fts3_tokenizer() takes a raw pointer. */
	    sqlite3_db_config(shadows->db, SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, 0, NULL) ==
	    SQLITE_OK &&
	    sqlite3_exec(shadows->db, "PRAGMA journal_mode=OFF; PRAGMA writable_schema=ON; BEGIN",
		NULL, NULL, NULL) == SQLITE_OK;
}

bool
shadows_run(struct shadows *shadows, const char *sql, size_t length, const char *new_table)
{
	sqlite3_stmt *statement;

	if (shadows->db == NULL && !open_database(shadows))
		return false;
	if (new_table != NULL)
		json_object_set_new_nocheck(shadows->names, new_table, json_true());
	if (sqlite3_prepare_v2(shadows->db, sql, (int)length, &statement, NULL) != SQLITE_OK)
		return false;
	sqlite3_step(statement);
	return sqlite3_finalize(statement) == SQLITE_OK;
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
	if (shadows->db == NULL)
		return true;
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
	json_decref(shadows->names);
}
