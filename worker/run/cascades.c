#include "worker/run/cascades.h"

#include "protocol/text/pragma.h"
#include "worker/db/authorizer.h"
#include "worker/db/sql.h"
#include "worker/run/pragmas.h"
#include "worker/run/transaction.h"

void
cascades_note_pragma(struct worker *worker, const struct statement *statement)
{
	struct mg_lexer text = { statement->text, statement->text + statement->length };
	struct mg_pragma pragma;
	int enforced;

	mg_lexer_next(&text);
	if (sqlite3_get_autocommit(worker->db) || !mg_pragma_read(text, &pragma) ||
	    !mg_token_is(pragma.name, "FOREIGN_KEYS") || pragma.value.kind == MG_TOKEN_END)
		return;
	sqlite3_db_config(worker->db, SQLITE_DBCONFIG_ENABLE_FKEY, -1, &enforced);
	worker->transaction.wants_no_keys = enforced && !pragmas_value_is_on(pragma.value);
}

static int
count_write(void *count, int action, const char *table, const char *column, const char *database,
    const char *within)
{
	(void)table;
	(void)column;
	(void)database;
	(void)within;
	*(int *)count += action == SQLITE_DELETE || action == SQLITE_UPDATE;
	return SQLITE_OK;
}

static bool
count_writes(struct worker *worker, const struct statement *statement, bool enforced, int *out)
{
	bool ok;

	sqlite3_db_config(worker->db, SQLITE_DBCONFIG_ENABLE_FKEY, enforced, NULL);
	ok = authorizer_overhear(worker,
	    sqlite3_mprintf("%.*s", (int)statement->length, statement->text), count_write, out);
	sqlite3_db_config(worker->db, SQLITE_DBCONFIG_ENABLE_FKEY, true, NULL);
	return ok;
}

/* The other rows may be a trigger's. An action shows as a write that is planned only while foreign
 * keys are on. */
bool
cascades_check(struct worker *worker, const struct statement *statement)
{
	int with = 0, without = 0;

	if (count_writes(worker, statement, false, &without) &&
	    count_writes(worker, statement, true, &with) &&
	    (with == without ||
		mg_fail(&worker->error, MG_CONSTRAINT_FAILED,
		    "PRAGMA foreign_keys = OFF does nothing inside a transaction, so this statement "
		    "would run a foreign key's ON DELETE or ON UPDATE action; the transaction was "
		    "rolled back. Put the pragma before BEGIN, or leave it out")))
		return true;
	transaction_abort(worker);
	return false;
}
