#include "worker/db/tables.h"

#include "protocol/count.h"
#include "worker/db/sql.h"
#include "worker/job.h"

/* The old name is the end of the present one. */
static const char *const names[] = { "sqlite_mg_state", "sqlite_mg_keys", "sqlite_mg_migrations" };

/* ALTER TABLE would parse and rewrite the tenant's views and triggers too. The index of a UNIQUE
 * column has the table's name within its own. */
static const char rename_sql[] =
    "UPDATE main.sqlite_schema SET name = replace(name, tbl_name, 'sqlite' || tbl_name),"
    " sql = replace(sql, tbl_name, 'sqlite' || tbl_name), tbl_name = 'sqlite' || tbl_name"
    " WHERE lower(tbl_name) IN ('_mg_state', '_mg_keys', '_mg_migrations')";

/* Only so does SQLite allow such a name. */
static void
unlock_schema(struct worker *worker, bool unlock)
{
	sqlite3_db_config(worker->db, SQLITE_DBCONFIG_DEFENSIVE, !unlock, NULL);
	sqlite3_db_config(worker->db, SQLITE_DBCONFIG_WRITABLE_SCHEMA, unlock, NULL);
}

bool
tables_create(struct worker *worker, const char *name, const char *sql)
{
	bool exists, ok;

	if (!sql_has_table(worker, name, &exists))
		return false;
	if (exists)
		return true;
	unlock_schema(worker, true);
	ok = sql_exec(worker, sql);
	unlock_schema(worker, false);
	return ok;
}

static bool
have_names(struct worker *worker, bool old)
{
	for (size_t i = 0; i < MG_COUNT(names); i++)
		if (sqlite3_table_column_metadata(worker->db, "main",
			names[i] + (old ? strlen("sqlite") : 0), NULL, NULL, NULL, NULL, NULL,
			NULL) == SQLITE_OK)
			return true;
	return false;
}

bool
tables_have_old_names(struct worker *worker)
{
	return have_names(worker, true);
}

/* The new version makes every other connection read the schema again. */
bool
tables_edit_schema(struct worker *worker, const char *update)
{
	int64_t version;
	bool ok;

	unlock_schema(worker, true);
	ok = sql_integer(worker, "PRAGMA main.schema_version", &version) &&
	    sql_exec(worker, update) && sql_set(worker, "main.schema_version", version + 1) &&
	    sql_exec(worker, "PRAGMA writable_schema = RESET");
	unlock_schema(worker, false);
	return ok && sql_refresh_schema(worker);
}

bool
tables_edit_schema_made(struct worker *worker, char *update)
{
	bool ok = update != NULL ? tables_edit_schema(worker, update) : job_fail_memory(worker);

	sqlite3_free(update);
	return ok;
}

bool
tables_rename(struct worker *worker)
{
	if (have_names(worker, false))
		return mg_fail(&worker->error, MG_QUERY_FAILED,
		    "the database has both sqlite_mg_ and _mg_ tables, so an older Mudguard wrote to "
		    "it after a newer one; drop the _mg_ tables with sqlite3, which forgets the "
		    "idempotency keys and migrations that the older one recorded");
	return tables_edit_schema(worker, rename_sql);
}
