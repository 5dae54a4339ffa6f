#include "worker/db/shadows.h"

#include "protocol/count.h"
#include "worker/db/authorizer.h"
#include "worker/db/sql.h"

#define RTREE_SUFFIX "_node"
#define TABLE_LIST_TYPE 2

static const char *const suffixes[] = { "_config", "_content", "_data", "_docsize", "_idx",
	"_segdir", "_segments", "_stat", RTREE_SUFFIX, "_parent", "_rowid" };

static bool
has_suffix(const char *name, const char *suffix)
{
	const char *last = strrchr(name, '_');

	return last != NULL && sqlite3_stricmp(last, suffix) == 0;
}

/* The authorizer cannot look at the schema, so this goes by the name alone. */
static bool
may_be_shadow(const char *name)
{
	for (size_t i = 0; i < MG_COUNT(suffixes); i++)
		if (has_suffix(name, suffixes[i]))
			return true;
	return false;
}

/* A statement has been planned for the last time, and begins to run. */
static int
on_start(unsigned event, void *arg, void *statement, void *text)
{
	struct worker *worker = arg;

	(void)event;
	(void)text;
	if (statement == worker->guard.stepping && !worker->guard.trusted) {
		sqlite3_trace_v2(worker->db, 0, NULL, NULL);
		authorizer_ask_again(worker);
	}
	return 0;
}

/* A statement that is planned while another runs is a module's own. But R*Tree plans its statements
 * when it is opened, during the planning of the tenant's, and the authorizer cannot tell them
 * apart. So if an R*Tree may be open, its statements are planned again once the tenant's runs. */
bool
shadows_allow(struct worker *worker, const char *table, const char *trigger)
{
	struct worker_guard *guard = &worker->guard;

	if (trigger == NULL) {
		guard->may_have_rtree |= has_suffix(table, RTREE_SUFFIX);
		return true;
	}
	if (!may_be_shadow(table))
		return true;
	if (sqlite3_stmt_busy(guard->stepping))
		return false;
	if (guard->may_have_rtree)
		sqlite3_trace_v2(worker->db, SQLITE_TRACE_STMT, on_start, worker);
	return true;
}

bool
shadows_read_schema(struct worker *worker)
{
	if (sql_refresh_schema(worker))
		return true;
	if (strstr(worker->error.message, "cannot create triggers on shadow tables") == NULL)
		return false;
	worker->error = (struct mg_error){ 0 };
	sqlite3_db_config(worker->db, SQLITE_DBCONFIG_DEFENSIVE, false, NULL);
	worker->guard.shadow_triggers = sql_refresh_schema(worker);
	sqlite3_db_config(worker->db, SQLITE_DBCONFIG_DEFENSIVE, true, NULL);
	return worker->guard.shadow_triggers;
}

bool
shadows_count_others(struct worker *worker, int64_t *out)
{
	sqlite3_stmt *tables = sql_prepare(worker, "PRAGMA table_list");
	enum sql_step step = SQL_FAILED;

	*out = 0;
	while (tables != NULL && (step = sql_step(worker, tables)) == SQL_ROW)
		*out += sqlite3_stricmp((const char *)sqlite3_column_text(tables, TABLE_LIST_TYPE),
			    "table") == 0;
	sqlite3_finalize(tables);
	return step == SQL_DONE;
}
