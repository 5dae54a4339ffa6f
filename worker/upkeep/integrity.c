#include "worker/upkeep/integrity.h"

#include "worker/db/findings.h"
#include "worker/db/indexes.h"
#include "worker/db/sql.h"
#include "worker/job.h"

/* With SQLite's usual limit of 100, harmless findings could hide damage. */
#define CHECK_ALL "PRAGMA main.integrity_check(2147483647)"

static const char *const broken_rules[] = { "NULL value in *", "CHECK constraint failed in *",
	NULL };
static const char *const odd_types[] = { "non-* value in *", "NUMERIC value in *",
	"TEXT value in *", "index * stores an imprecise floating-point value *", NULL };
static const char *const index_mismatches[] = { "row * missing from index *",
	"row * values differ from index *", "wrong # of entries in index *",
	"non-unique entry in index *", NULL };

static const char computed_sql[] = "SELECT 1" INDEXES_COMPUTED " AND s.name = ?2";

struct check {
	struct worker *worker;
	const struct integrity *found;
	json_t *computed; /* for each index that was named so far, whether it is such an index */
};

static bool
matches(const char *text, const char *const *patterns)
{
	while (*patterns != NULL && sqlite3_strglob(*patterns, text) != 0)
		patterns++;
	return *patterns != NULL;
}

static bool
note_index(struct check *check, const char *text)
{
	const char *name = strstr(text, " index ") + strlen(" index ");
	json_t *computed = json_object_get(check->computed, name);
	struct worker *worker = check->worker;

	if (computed == NULL) {
		sqlite3_stmt *query = sql_prepare(worker, computed_sql);
		enum sql_step state = SQL_FAILED;

		if (query != NULL && sqlite3_bind_int(query, 1, true) == SQLITE_OK &&
		    sqlite3_bind_text(query, 2, name, -1, SQLITE_STATIC) == SQLITE_OK)
			state = sql_step(worker, query);
		sqlite3_finalize(query);
		if (state == SQL_FAILED)
			return false;
		computed = json_boolean(state == SQL_ROW);
		json_object_set_nocheck(check->computed, name, computed);
	}
	if (json_is_false(computed))
		return findings_add(worker, check->found->damage, "%s", text);
	if (sqlite3_strglob("non-unique *", text) == 0)
		return findings_add(worker, check->found->stale, INDEXES_DUPLICATES, name);
	return findings_add(worker, check->found->stale,
	    "index %s does not match its table; REINDEX builds it again", name);
}

/* The row about pages holds many lines, under a heading. In any other, a newline is a name's. */
static bool
note_damage(struct check *check, const char *text)
{
	if (strncmp(text, "***", 3) != 0)
		return findings_add(check->worker, check->found->damage, "%s", text);
	while ((text = strchr(text, '\n')) != NULL) {
		text++;
		if (!findings_add(check->worker, check->found->damage, "%.*s",
			(int)strcspn(text, "\n"), text))
			return false;
	}
	return true;
}

static bool
note(struct check *check, const char *text)
{
	if (text == NULL || strcmp(text, "ok") == 0)
		return true;
	if (matches(text, broken_rules))
		return findings_add(check->worker, check->found->broken, "%s", text);
	if (matches(text, odd_types))
		return findings_add(check->worker, check->found->odd, "%s", text);
	return matches(text, index_mismatches) ? note_index(check, text) : note_damage(check, text);
}

/* Damage can stop a check instead of being listed by it, and so can a generated column that fails
 * for some row; then *cut_short is set. A check that cannot even be planned fails. */
static bool
run(struct check *check, const char *sql, bool *cut_short)
{
	struct worker *worker = check->worker;
	sqlite3_stmt *pragma = sql_prepare(worker, sql);
	enum sql_step state = SQL_FAILED;
	bool ok = true;
	int cause;

	while (ok && pragma != NULL && (state = sql_step(worker, pragma)) == SQL_ROW &&
	    json_array_size(check->found->damage) < MOST_FINDINGS)
		ok = note(check, (const char *)sqlite3_column_text(pragma, 0));
	cause = sqlite3_errcode(worker->db) & 0xff;
	sqlite3_finalize(pragma);
	if (!ok || state != SQL_FAILED)
		return ok;
	if (worker->stopped ||
	    (cause != SQLITE_CORRUPT && cause != SQLITE_CONSTRAINT &&
		worker->error.code != MG_SQL_ERROR))
		return false;
	if (pragma == NULL && cause != SQLITE_CORRUPT)
		return false;
	worker->error.code = MG_OK;
	if (cause == SQLITE_CORRUPT)
		return findings_add(worker, check->found->damage, "%s", worker->error.message);
	*cut_short = true;
	return findings_add(worker,
	    cause == SQLITE_CONSTRAINT ? check->found->stale : check->found->odd,
	    "a value cannot be computed: %s", worker->error.message);
}

static bool
run_each_table(struct check *check)
{
	MG_AUTO_STATEMENT *table = sql_prepare(check->worker,
	    "SELECT format('PRAGMA main.integrity_check(%Q)', name) FROM main.sqlite_schema"
	    " WHERE type = 'table'");
	enum sql_step state = SQL_FAILED;
	bool cut_short;

	while (table != NULL && (state = sql_step(check->worker, table)) == SQL_ROW &&
	    run(check, (const char *)sqlite3_column_text(table, 0), &cut_short))
		continue;
	return state == SQL_DONE;
}

/* SQLite checks all pages before any row, so only the rows of later tables can be left over. */
bool
integrity_check(struct worker *worker, const struct integrity *found)
{
	struct check check = { worker, found, json_object() };
	bool cut_short = false;
	bool ok = run(&check, CHECK_ALL, &cut_short) && (!cut_short || run_each_table(&check));

	json_decref(check.computed);
	return ok;
}
