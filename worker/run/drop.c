#include "worker/run/drop.h"

#include "worker/db/sql.h"
#include "worker/run/plan.h"

enum key_column {
	KEY_CHILD,
	KEY_ACTION,
	KEY_MATCH,
	KEY_MATCH_VALUE
};

/* The keys that refer to table ?2 of database ?1, and act when its rows go. A key to the table
 * itself matters in two ways: its action fires the table's triggers, which with ?3 write elsewhere;
 * and by setting a column it runs the ON UPDATE actions of the keys that refer to that column. */
#define ACTING_KEYS \
	"WITH key AS (SELECT t.name AS child, k.id, k.on_delete, k.on_update, k.\"from\" AS own," \
	"  coalesce(k.\"to\", i.name) AS parent" \
	" FROM \"%w\".sqlite_schema t, temp.pragma_foreign_key_list(t.name, ?1) k" \
	" LEFT JOIN temp.pragma_table_info(?2, ?1) i ON i.pk = k.seq + 1" \
	" WHERE t.type = 'table' AND k.\"table\" = ?2 COLLATE NOCASE) " \
	"SELECT child, iif(on_delete NOT IN ('NO ACTION', 'RESTRICT')," \
	"  'ON DELETE ' || on_delete, 'ON UPDATE ' || on_update)," \
	" group_concat(format('p.\"%%w\" = c.\"%%w\"', parent, own), ' AND ')," \
	" group_concat(format('+p.\"%%w\" = c.\"%%w\"', parent, own), ' AND ') " \
	"FROM key WHERE child <> ?2 OR ?3 GROUP BY child, id " \
	"HAVING on_delete NOT IN ('NO ACTION', 'RESTRICT') OR" \
	" (on_update NOT IN ('NO ACTION', 'RESTRICT') AND max(parent COLLATE NOCASE IN" \
	"  (SELECT own FROM key WHERE child = ?2 AND on_delete GLOB 'SET *'))) " \
	"ORDER BY child = ?2"

/* An action compares the child's column with the parent's bare value, or with its rowid as an
 * integer: hence both forms. A key whose parent column is missing has no action. */
static bool
check_key(struct worker *worker, const char *database, const char *table, sqlite3_stmt *key)
{
	const char *child = (const char *)sqlite3_column_text(key, KEY_CHILD);

	for (int match = KEY_MATCH; match <= KEY_MATCH_VALUE; match++) {
		sqlite3_stmt *rows = sql_prepare_made(worker,
		    sqlite3_mprintf("SELECT 1 FROM \"%w\".\"%w\" p, \"%w\".\"%w\" c WHERE %s",
			database, table, database, child, sqlite3_column_text(key, match)));
		enum sql_step step;

		if (rows == NULL && worker->error.code == MG_SQL_ERROR) {
			worker->error.code = MG_OK;
			return true;
		}
		step = rows != NULL ? sql_step(worker, rows) : SQL_FAILED;
		sqlite3_finalize(rows);
		if (step == SQL_ROW)
			mg_fail(&worker->error, MG_CONSTRAINT_FAILED,
			    "cannot drop table %s: that would delete or change rows of %s (%s); drop or "
			    "empty what refers to it first, or, to keep those rows, run PRAGMA "
			    "foreign_keys = OFF in the same request or session, before any transaction "
			    "begins",
			    table,
			    sqlite3_stricmp(child, table) != 0
				? child
				: "the tables that its triggers write",
			    sqlite3_column_text(key, KEY_ACTION));
		if (step != SQL_DONE)
			return false;
	}
	return true;
}

static bool
check_keys(struct worker *worker, const char *database, const char *table, bool fires_triggers)
{
	MG_AUTO_STATEMENT *keys = sql_prepare_made(worker, sqlite3_mprintf(ACTING_KEYS, database));
	enum sql_step step;

	if (keys == NULL)
		return false;
	sqlite3_bind_text(keys, 1, database, -1, SQLITE_STATIC);
	sqlite3_bind_text(keys, 2, table, -1, SQLITE_STATIC);
	sqlite3_bind_int(keys, 3, fires_triggers);
	while (
	    (step = sql_step(worker, keys)) == SQL_ROW && check_key(worker, database, table, keys))
		continue;
	return step == SQL_DONE;
}

/* A shadow table has its virtual table's name, then its last underscore. */
sqlite3_stmt *
drop_list_shadows(struct worker *worker, const char *database, const char *table)
{
	return sql_prepare_made(worker,
	    sqlite3_mprintf("SELECT name FROM temp.pragma_table_list"
			    " WHERE schema = %Q AND type = 'shadow' AND"
			    " rtrim(name, replace(name, '_', '')) = '%q_' COLLATE NOCASE",
		database, table));
}

static bool
check_shadows(struct worker *worker, const char *database, const char *table)
{
	MG_AUTO_STATEMENT *shadows = NULL;
	enum sql_step step = SQL_FAILED;
	int enforced;

	sqlite3_db_config(worker->db, SQLITE_DBCONFIG_ENABLE_FKEY, -1, &enforced);
	if (!enforced)
		return true;
	shadows = drop_list_shadows(worker, database, table);
	while (shadows != NULL && (step = sql_step(worker, shadows)) == SQL_ROW &&
	    check_keys(worker, database, (const char *)sqlite3_column_text(shadows, 0), false))
		continue;
	return step == SQL_DONE;
}

static bool
check_table(struct worker *worker, const struct statement_drop *drop)
{
	const char *database = drop->temp ? "temp" : "main";

	if (drop->is_virtual)
		return check_shadows(worker, database, drop->table);
	return !drop->reaches_others ||
	    check_keys(worker, database, drop->table, drop->fires_triggers);
}

/* It is planned again, since the schema may have changed while it waited for the turn. */
bool
drop_check(struct worker *worker, const struct statement *statement)
{
	struct statement now = { .text = statement->text, .keyword = statement->keyword };
	bool ok = plan_again(worker, &now) && check_table(worker, &now.drop);

	statement_close(&now);
	return ok;
}
