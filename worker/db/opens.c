#include "worker/db/opens.h"

static void
call_opens(sqlite3_context *context, int count, sqlite3_value **values)
{
	struct worker *worker = sqlite3_user_data(context);
	char *sql = sqlite3_mprintf("PRAGMA table_info(%Q)", sqlite3_value_text(values[0]));
	bool trusted = worker->guard.trusted;
	sqlite3_stmt *statement = NULL;
	int result;

	(void)count;
	worker->guard.trusted = true;
	result =
	    sql != NULL ? sqlite3_prepare_v2(worker->db, sql, -1, &statement, NULL) : SQLITE_NOMEM;
	worker->guard.trusted = trusted;
	sqlite3_finalize(statement);
	sqlite3_free(sql);
	if (result == SQLITE_NOMEM)
		sqlite3_result_error_nomem(context);
	else
		sqlite3_result_int(context, result == SQLITE_OK);
}

int
opens_install(struct worker *worker)
{
	return sqlite3_create_function(worker->db, "mg_opens", 1, SQLITE_UTF8 | SQLITE_DIRECTONLY,
	    worker, call_opens, NULL, NULL);
}
