#include "worker/db/authorizer.h"

#include <stdarg.h>
#include <stdio.h>

#include "worker/db/shadows.h"
#include "worker/db/sql.h"
#include "worker/process/template.h"
#include "worker/scope/scope.h"

/* A table named _mg_* is taken for Mudguard's own, in format 1. Litestream keeps two tables in each
 * database that it copies, and stops if they are damaged. */
static const char *const prefixes[] = { "sqlite_mg_", "_mg_", "_litestream_" };

/* What a pragma does when it is given a value. */
enum effect {
	REFUSED,
	QUERIES, /* the value says what to look at */
	SETS, /* a setting of this connection alone */
	WRITES,
	ALWAYS_WRITES, /* also without a value */
	IGNORED, /* drivers set it on connecting, and no result depends on it */
};

/* Without a value, all but ALWAYS_WRITES only report. A pragma that is not listed is refused. */
static const struct pragma {
	const char *name;
	enum effect effect;
} pragmas[] = {
	{ "analysis_limit", SETS },
	{ "application_id", WRITES },
	{ "auto_vacuum", REFUSED },
	{ "automatic_index", SETS },
	{ "busy_timeout", IGNORED },
	{ "cache_size", SETS },
	{ "cache_spill", REFUSED },
	{ "case_sensitive_like", SETS },
	{ "cell_size_check", SETS },
	{ "collation_list", QUERIES },
	{ "compile_options", QUERIES },
	{ "data_version", QUERIES },
	{ "database_list", QUERIES },
	{ "defer_foreign_keys", SETS },
	{ "encoding", REFUSED },
	{ "foreign_key_check", QUERIES },
	{ "foreign_key_list", QUERIES },
	{ "foreign_keys", SETS },
	{ "freelist_count", QUERIES },
	{ "function_list", QUERIES },
	{ "hard_heap_limit", REFUSED },
	{ "ignore_check_constraints", SETS },
	{ "incremental_vacuum", ALWAYS_WRITES },
	{ "index_info", QUERIES },
	{ "index_list", QUERIES },
	{ "index_xinfo", QUERIES },
	{ "integrity_check", QUERIES },
	{ "journal_mode", REFUSED },
	{ "journal_size_limit", IGNORED },
	{ "legacy_alter_table", SETS },
	{ "locking_mode", REFUSED },
	{ "max_page_count", REFUSED },
	{ "mmap_size", IGNORED },
	{ "module_list", QUERIES },
	{ "optimize", ALWAYS_WRITES },
	{ "page_count", QUERIES },
	{ "page_size", REFUSED },
	{ "pragma_list", QUERIES },
	{ "query_only", REFUSED },
	{ "quick_check", QUERIES },
	{ "read_uncommitted", REFUSED },
	{ "recursive_triggers", SETS },
	{ "reverse_unordered_selects", SETS },
	{ "schema_version", REFUSED },
	{ "secure_delete", REFUSED },
	{ "shrink_memory", QUERIES },
	{ "soft_heap_limit", REFUSED },
	{ "synchronous", IGNORED },
	{ "table_info", QUERIES },
	{ "table_list", QUERIES },
	{ "table_xinfo", QUERIES },
	{ "temp_store", IGNORED },
	{ "threads", REFUSED },
	{ "trusted_schema", SETS },
	{ "user_version", WRITES },
	{ "wal_autocheckpoint", IGNORED },
	{ "writable_schema", REFUSED },
};

/* These show pages of the file, or other statements' text. */
static const char *const refused_modules[] = { "dbstat", "sqlite_dbpage", "sqlite_stmt" };

static __attribute__((format(printf, 2, 3))) int
refuse(struct worker *worker, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(worker->guard.refusal, sizeof worker->guard.refusal, format, args);
	va_end(args);
	return SQLITE_DENY;
}

static bool
same(const char *name, const char *other)
{
	return name != NULL && sqlite3_stricmp(name, other) == 0;
}

/* "_mg" too, because a virtual table of that name would have shadow tables with the prefix. */
const char *
authorizer_prefix(const char *name, size_t length)
{
	for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++) {
		size_t whole = strlen(prefixes[i]);

		if (length >= whole - 1 &&
		    sqlite3_strnicmp(name, prefixes[i], (int)(length < whole ? length : whole)) ==
			0)
			return prefixes[i];
	}
	return NULL;
}

static bool
is_reserved(const char *name)
{
	return name != NULL && authorizer_prefix(name, strlen(name)) != NULL;
}

static int
check_name(struct worker *worker, const char *name)
{
	if (!is_reserved(name))
		return SQLITE_OK;
	return refuse(worker, "%s: names that start with %s are reserved", name,
	    authorizer_prefix(name, strlen(name)));
}

/* The tenant's statement, while it is first planned. */
static struct statement *
planned(const struct worker *worker)
{
	return worker->guard.running || worker->guard.trusted ? NULL : worker->guard.statement;
}

static void
note_write(struct worker *worker, const char *database)
{
	struct statement *statement = planned(worker);

	if (statement != NULL && same(database, "temp"))
		statement->facts.writes_temp = true;
	else if (statement != NULL)
		statement->facts.writes_main = true;
}

/* A write that sqlite3_stmt_readonly() does not see. If it first appears while a read is running,
 * it is refused, since it would have no turn and no transaction. */
static int
check_hidden_write(struct worker *worker, const char *name, const char *database)
{
	struct statement *statement = worker->guard.statement;

	note_write(worker, database);
	if (planned(worker) != NULL)
		statement->facts.writes = true;
	else if (statement == NULL ||
	    !(statement->facts.writes || sqlite3_stmt_isexplain(statement->handle)))
		return refuse(worker, "%s writes, and cannot be used inside a read", name);
	return SQLITE_OK;
}

static const struct pragma *
find_pragma(const char *name)
{
	for (size_t i = 0; i < sizeof pragmas / sizeof *pragmas; i++)
		if (same(name, pragmas[i].name))
			return &pragmas[i];
	return NULL;
}

static bool
changes_nothing(const char *name, const char *value)
{
	static const char *const fixed[][2] = { { "encoding", "utf-8" }, { "journal_mode", "wal" },
		{ "locking_mode", "normal" }, { "read_uncommitted", "0" } };

	for (size_t i = 0; i < sizeof fixed / sizeof *fixed; i++)
		if (same(name, fixed[i][0]))
			return same(value, fixed[i][1]);
	return false;
}

static int
check_pragma(struct worker *worker, const char *name, const char *value, const char *database)
{
	const struct pragma *pragma = find_pragma(name);

	if (pragma == NULL)
		return refuse(worker, "PRAGMA %s is not allowed", name);
	if (pragma->effect == ALWAYS_WRITES || (pragma->effect == WRITES && value != NULL))
		return check_hidden_write(worker, name, database);
	if (value == NULL || pragma->effect == QUERIES || changes_nothing(name, value))
		return SQLITE_OK;
	if (pragma->effect == IGNORED)
		return SQLITE_IGNORE;
	if (pragma->effect != SETS)
		return refuse(worker, "PRAGMA %s may be read, but not set", name);
	if (worker->job.rows_only && same(name, "ignore_check_constraints"))
		return refuse(worker, "this credential may not set PRAGMA %s", name);
	if (worker->guard.dry)
		return SQLITE_IGNORE;
	worker->guard.changed_setting = true;
	return SQLITE_OK;
}

static int
check_function(struct worker *worker, const char *name)
{
	if (same(name, "load_extension") || same(name, "fts3_tokenizer"))
		return refuse(worker, "%s() is not allowed", name);
	return same(name, "optimize") ? check_hidden_write(worker, name, NULL) : SQLITE_OK;
}

/* Only the first counts: any other is a statement that SQLite runs for itself. */
static void
note_savepoint(struct worker *worker, const char *verb, const char *name)
{
	struct statement *statement = planned(worker);

	if (statement == NULL || statement->savepoint != NULL)
		return;
	statement->savepoint = sqlite3_mprintf("%s", name);
	if (same(verb, "ROLLBACK") && statement->facts.kind == STATEMENT_ROLLBACK) /* no EXPLAIN */
		statement->facts.kind = STATEMENT_ROLLBACK_TO;
}

static int
check_write(struct worker *worker, const char *name, const char *table, const char *database)
{
	note_write(worker, database);
	return check_name(worker, is_reserved(name) ? name : table);
}

static int
check_drop(struct worker *worker, const char *table, const char *database, bool is_virtual)
{
	struct statement *statement = planned(worker);

	if (statement != NULL && statement->drop.table == NULL) {
		statement->drop.temp = same(database, "temp");
		statement->drop.is_virtual = is_virtual;
		if ((statement->drop.table = sqlite3_mprintf("%s", table)) == NULL)
			return refuse(worker, "out of memory");
	}
	return check_write(worker, table, NULL, database);
}

static int
check_rows(struct worker *worker, const char *table, const char *database, const char *trigger)
{
	struct statement *statement = planned(worker);

	if (!shadows_allow(worker, table, trigger))
		return refuse(worker,
		    "trigger %s, fired by a virtual table, may not write to %s, which has the name "
		    "of a shadow table",
		    trigger, table);
	/* Our own COMMIT can fire a tenant's trigger, through the shadow tables of FTS. */
	if (worker->guard.trusted && trigger == NULL)
		return SQLITE_OK;
	if (worker->job.rows_only && same(database, "main") && same(table, "sqlite_stat1"))
		return refuse(worker, "this credential may not change the statistics");
	if (statement != NULL && statement->drop.table != NULL &&
	    !same(table, statement->drop.table) &&
	    sqlite3_strlike("sqlite\\_%", table, '\\') != 0) {
		statement->drop.reaches_others = true;
		statement->drop.fires_triggers |= trigger != NULL;
	}
	return check_write(worker, table, NULL, database);
}

static int
authorize(void *arg, int action, const char *first, const char *second, const char *database,
    const char *within)
{
	struct worker *worker = arg;
	int answer;

	if (worker->scope != NULL &&
	    scope_authorize(worker, action, first, second, database, within, &answer))
		return answer;
	if (action == SQLITE_INSERT || action == SQLITE_UPDATE || action == SQLITE_DELETE)
		return check_rows(worker, first, database, within);
	if (action == SQLITE_ANALYZE) /* also from within PRAGMA optimize */
		template_note_analysis();
	if (worker->guard.trusted)
		return SQLITE_OK;
	switch (action) {
	case SQLITE_SELECT:
	case SQLITE_RECURSIVE:
	case SQLITE_TRANSACTION:
		return SQLITE_OK;
	case SQLITE_READ:
		return check_name(worker, first);
	case SQLITE_FUNCTION:
		return check_function(worker, second);
	case SQLITE_PRAGMA:
		return check_pragma(worker, first, second, database);
	case SQLITE_SAVEPOINT:
		note_savepoint(worker, first, second);
		return check_name(worker, second);
	case SQLITE_ATTACH:
	case SQLITE_DETACH:
		return refuse(
		    worker, "%s is not allowed", action == SQLITE_ATTACH ? "ATTACH" : "DETACH");
	case SQLITE_ANALYZE:
	case SQLITE_REINDEX:
		note_write(worker, database);
		return is_reserved(first) ? SQLITE_IGNORE : SQLITE_OK;
	case SQLITE_ALTER_TABLE:
		return check_write(worker, second, NULL, first);
	case SQLITE_DROP_TABLE:
	case SQLITE_DROP_TEMP_TABLE:
	case SQLITE_DROP_VTABLE:
		return check_drop(worker, first, database, action == SQLITE_DROP_VTABLE);
	default:
		/* The rest name an object, and for an index or trigger its table. */
		return check_write(worker, first, second, database);
	}
}

static int
refuse_connect(sqlite3 *db, void *worker, int count, const char *const *arguments,
    sqlite3_vtab **table, char **message)
{
	(void)db;
	(void)count;
	(void)table;
	(void)message;
	refuse(worker, "%s is not allowed", arguments[0]);
	return SQLITE_AUTH;
}

static int
never_connected(sqlite3_vtab *table)
{
	(void)table;
	return SQLITE_OK;
}

void
authorizer_ask_again(struct worker *worker)
{
	sqlite3_set_authorizer(worker->db, authorize, worker);
}

bool
authorizer_overhear(struct worker *worker, char *sql,
    int (*note)(void *, int, const char *, const char *, const char *, const char *), void *arg)
{
	MG_AUTO_STATEMENT *trial = NULL;

	sqlite3_set_authorizer(worker->db, note, arg);
	trial = sql_prepare_made(worker, sql);
	authorizer_ask_again(worker);
	return trial != NULL;
}

int
authorizer_install(struct worker *worker)
{
	static const sqlite3_module refused = { .xCreate = refuse_connect,
		.xConnect = refuse_connect,
		.xDisconnect = never_connected,
		.xDestroy = never_connected };
	int result = sqlite3_set_authorizer(worker->db, authorize, worker);

	for (size_t i = 0;
	     result == SQLITE_OK && i < sizeof refused_modules / sizeof *refused_modules; i++)
		result = sqlite3_create_module(worker->db, refused_modules[i], &refused, worker);
	return result == SQLITE_OK ? scope_install(worker) : result;
}
