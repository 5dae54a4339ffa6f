#define SQLITE_ENABLE_PREUPDATE_HOOK /* for its declaration */
#include "worker/migrate/backfill.h"

#include <sys/param.h>

#include "protocol/api/json.h"
#include "protocol/text/lexer.h"
#include "shm/clock.h"
#include "worker/db/authorizer.h"
#include "worker/db/sql.h"
#include "worker/job.h"

/* Rows may turn from quick to slow at any point, so quick ones do not make a range larger. */
#define QUICK_ROWS 8000
#define MOST_ROWS INT32_MAX

/* SQL runs several ranges in a transaction. Code has one, and pays for round trips in each. */
static const struct {
	int64_t first_size, longest_ns;
} kinds[] = {
	[BACKFILL_SQL] = { 1000, 5 * MG_NS_PER_MS },
	[BACKFILL_CODE] = { 250, 20 * MG_NS_PER_MS },
};

/* It is not in the backfill because code works on a range between two requests. */
static struct watch {
	char *table;
	int64_t first, after, end;
	bool confined; /* the statement itself may update only rows of the range */
	bool hit, strayed;
} watch;

#define POSITION_FORMAT "{ss sI sI sI sI sb sb s[III] s[IIII]}"
#define POSITION_MEMBERS(b, take) \
	"table", take(b)->table, "start", take(b)->start, "next", take(b)->next, "end", \
	    take(b)->end, "rows", take(b)->rows, "finished", take(b)->finished, "movable", \
	    take(b)->movable, "pace", take(b)->size, take(b)->last_size, take(b)->took_ns, \
	    "range", take(b)->range.first, take(b)->range.last, take(b)->range.rows, \
	    take(b)->range.picked_ns

bool
backfill_load(struct worker *worker, const struct ledger *ledger, struct backfill *backfill)
{
	backfill_free(backfill);
	if (!ledger_position(worker, ledger, &backfill->position))
		return false;
	if (backfill->position == NULL ||
	    (json_unpack(backfill->position, POSITION_FORMAT, POSITION_MEMBERS(backfill, &)) == 0 &&
		backfill->size > 0 && backfill->size <= MOST_ROWS))
		return true;
	return mg_fail(&worker->error, MG_MIGRATION_REFUSED,
	    "its migration ledger is damaged; restore the tenant from a backup");
}

char *
backfill_position(const struct backfill *backfill)
{
	json_t *position = json_pack(POSITION_FORMAT, POSITION_MEMBERS(backfill, ));
	char *text = json_dumps(position, JSON_COMPACT);

	json_decref(position);
	return text;
}

void
backfill_free(struct backfill *backfill)
{
	json_decref(backfill->position);
	*backfill = (struct backfill){ 0 };
}

static bool
inspect_table(struct worker *worker, struct backfill *backfill)
{
	sqlite3_stmt *facts = sql_prepare(worker,
	    "WITH c AS (SELECT name, pk AND NOT EXISTS (SELECT 1 FROM"
	    "  temp.pragma_index_list(?1, 'main') WHERE origin = 'pk') AS is_rowid"
	    " FROM temp.pragma_table_xinfo(?1, 'main')) "
	    "SELECT CASE WHEN type <> 'table' THEN 'it is not an ordinary table'"
	    " WHEN wr THEN 'it is WITHOUT ROWID; take the ranges from a table that lists its keys'"
	    " WHEN EXISTS (SELECT 1 FROM c WHERE name = 'rowid' COLLATE NOCASE AND NOT is_rowid)"
	    " THEN 'a column named rowid hides them' END,"
	    " NOT EXISTS (SELECT 1 FROM c WHERE is_rowid) "
	    "FROM temp.pragma_table_list(?1) WHERE schema = 'main'"
	    " AND name NOT LIKE 'sqlite\\_%' ESCAPE '\\'");
	enum sql_step step = SQL_FAILED;
	const char *why = "there is no such table";

	if (facts != NULL) {
		sqlite3_bind_text(facts, 1, backfill->table, -1, SQLITE_STATIC);
		step = sql_step(worker, facts);
	}
	if (step == SQL_ROW) {
		why = (const char *)sqlite3_column_text(facts, 0);
		backfill->movable = sqlite3_column_int(facts, 1);
	}
	if (step != SQL_FAILED && why != NULL)
		mg_fail(&worker->error, MG_SQL_ERROR, "cannot backfill %s by its rowids: %s",
		    backfill->table, why);
	sqlite3_finalize(facts);
	return why == NULL;
}

/* The first rowid in that order. Leaves "out" alone if the table is empty. */
static enum sql_step
find_edge(struct worker *worker, const char *table, const char *order, json_int_t *out)
{
	sqlite3_stmt *edge = sql_prepare_made(worker,
	    sqlite3_mprintf(
		"SELECT rowid FROM main.\"%w\" ORDER BY rowid %s LIMIT 1", table, order));
	enum sql_step step = edge != NULL ? sql_step(worker, edge) : SQL_FAILED;

	if (step == SQL_ROW)
		*out = sqlite3_column_int64(edge, 0);
	sqlite3_finalize(edge);
	return step;
}

bool
backfill_open(
    struct worker *worker, struct backfill *backfill, const char *table, enum backfill_kind kind)
{
	json_int_t greatest = 0;
	enum sql_step step;

	backfill->kind = kind;
	if (backfill->position == NULL) {
		backfill->table = table;
		backfill->size = kinds[kind].first_size;
		backfill->end = INT64_MAX;
		if (!inspect_table(worker, backfill) ||
		    find_edge(worker, table, "ASC", &backfill->start) == SQL_FAILED)
			return false;
		backfill->next = backfill->start;
	} else if (sqlite3_stricmp(table, backfill->table) != 0) {
		return mg_fail(&worker->error, MG_MIGRATION_REFUSED,
		    "its backfill began on %s, and cannot go on with %s", backfill->table, table);
	}
	if (backfill->finished || backfill->range.picked_ns != 0)
		return true;
	/* SQLite gives the rowids of deleted last rows to new ones, which are not to be visited. */
	if ((step = find_edge(worker, table, "DESC", &greatest)) == SQL_FAILED)
		return false;
	backfill->end = MIN(backfill->end, greatest);
	backfill->finished = step == SQL_DONE || backfill->end < backfill->next;
	return true;
}

struct study {
	struct backfill *backfill;
	json_t *columns; /* of its table, that the statement sets */
	json_t *read; /* and those that it reads */
};

static int
note_use(void *arg, int action, const char *table, const char *column, const char *database,
    const char *trigger)
{
	struct study *study = arg;

	(void)database;
	(void)trigger;
	if (action == SQLITE_READ && *column != '\0' &&
	    sqlite3_stricmp(table, study->backfill->table) == 0)
		json_object_set_nocheck(study->read, column, json_null());
	if ((action == SQLITE_INSERT || action == SQLITE_UPDATE) &&
	    sqlite3_stricmp(table, study->backfill->table) == 0)
		study->backfill->in_place &= action == SQLITE_UPDATE &&
		    json_object_set_nocheck(study->columns, column, json_null()) == 0;
	return action == SQLITE_PRAGMA ? SQLITE_DENY : SQLITE_OK;
}

/* SQLite calls the rowid ROWID, unless it is the primary key. */
static bool
names_rowid(struct worker *worker, const struct backfill *backfill, json_t *columns)
{
	const char *column;
	json_t *value;
	int is_key;

	if (backfill->movable)
		return json_object_get(columns, "ROWID") != NULL;
	json_object_foreach(columns, column, value)
		if (sqlite3_table_column_metadata(worker->db, "main", backfill->table, column, NULL,
			NULL, NULL, &is_key, NULL) != SQLITE_OK ||
		    is_key)
			return true;
	return false;
}

static bool
says_rowid(const char *sql)
{
	static const char *const words[] = { "ROWID", "_ROWID_", "OID", NULL };
	struct mg_lexer lexer = { sql, sql + strlen(sql) };
	struct mg_token token;

	do
		token = mg_lexer_next(&lexer);
	while (token.kind != MG_TOKEN_END && !mg_token_in(token, words));
	return token.kind != MG_TOKEN_END;
}

/* Planning names every use, also those of triggers and foreign keys. This plan is never run. */
bool
backfill_study(struct worker *worker, struct backfill *backfill, const char *sql)
{
	struct study study = { backfill, json_object(), json_object() };
	const char *column, *rest = "";
	sqlite3_stmt *plan = NULL;
	json_t *value;
	int is_key;
	bool whole, ok;

	backfill->in_place = true;
	sqlite3_set_authorizer(worker->db, note_use, &study);
	whole = sqlite3_prepare_v2(worker->db, sql, -1, &plan, &rest) == SQLITE_OK &&
	    !mg_lexer_seek_statement(&(struct mg_lexer){ rest, rest + strlen(rest) });
	backfill->in_place &= whole;
	sqlite3_finalize(plan);
	authorizer_ask_again(worker);
	json_object_foreach(study.columns, column, value)
		if (sqlite3_table_column_metadata(worker->db, "main", backfill->table, column, NULL,
			NULL, NULL, &is_key, NULL) != SQLITE_OK ||
		    is_key)
			backfill->in_place = false;
	/* One that reads only other tables, and speaks of rowids, means theirs. */
	ok = !whole ||
	    (json_object_size(study.read) == 0 ? !says_rowid(sql)
					       : names_rowid(worker, backfill, study.read));
	json_decref(study.columns);
	json_decref(study.read);
	return ok ||
	    mg_fail(&worker->error, MG_SQL_ERROR,
		":first and :last are rowids of %s, which the backfill never reads; write \"WHERE "
		"rowid BETWEEN :first AND :last\"",
		backfill->table);
}

static void
on_change(void *arg, sqlite3 *db, int change, const char *database, const char *table,
    sqlite3_int64 old_rowid, sqlite3_int64 rowid)
{
	bool hit = rowid > watch.after && rowid <= watch.end &&
	    (change == SQLITE_INSERT || (change == SQLITE_UPDATE && rowid != old_rowid));
	bool strayed = watch.confined && change == SQLITE_UPDATE &&
	    (old_rowid < watch.first || old_rowid > watch.after) &&
	    sqlite3_preupdate_depth(db) == 0;

	(void)arg;
	if ((hit || strayed) && sqlite3_stricmp(table, watch.table) == 0 &&
	    strcmp(database, "main") == 0) {
		watch.hit |= hit;
		watch.strayed |= strayed;
	}
}

void
backfill_unwatch(struct worker *worker)
{
	sqlite3_preupdate_hook(worker->db, NULL, NULL);
	sqlite3_free(watch.table);
	watch = (struct watch){ 0 };
}

/* Skipping rows is much quicker than counting them, so only the last range is counted. */
static bool
find_last(struct worker *worker, struct backfill *backfill)
{
	struct range *range = &backfill->range;
	enum sql_step step;
	sqlite3_stmt *row = sql_prepare_made(worker,
	    sqlite3_mprintf(
		"SELECT * FROM (SELECT rowid, ?3 FROM main.\"%w\" WHERE rowid BETWEEN ?1"
		" AND ?2 ORDER BY rowid LIMIT 1 OFFSET ?3 - 1) UNION ALL SELECT ?2,"
		" count(*) FROM main.\"%w\" WHERE rowid BETWEEN ?1 AND ?2",
		backfill->table, backfill->table));

	if (row == NULL)
		return false;
	sqlite3_bind_int64(row, 1, range->first);
	sqlite3_bind_int64(row, 2, backfill->end);
	sqlite3_bind_int64(row, 3, backfill->size);
	if ((step = sql_step(worker, row)) == SQL_ROW) {
		range->last = sqlite3_column_int64(row, 0);
		range->rows = sqlite3_column_int64(row, 1);
	}
	sqlite3_finalize(row);
	return step == SQL_ROW;
}

bool
backfill_pick(struct worker *worker, struct backfill *backfill)
{
	/* A condition that lets other rows through does so for every range, so two ranges show it.
	 */
	bool confined =
	    backfill->kind == BACKFILL_SQL && backfill->rows <= kinds[BACKFILL_SQL].first_size;

	backfill->range = (struct range){ .first = backfill->next, .picked_ns = mg_now_ns() };
	if (backfill->finished)
		return true;
	backfill->changes = sqlite3_total_changes64(worker->db);
	/* Where the rowids have few gaps, a range needs no search for its end. */
	if (backfill->dense &&
	    (uint64_t)backfill->end - (uint64_t)backfill->next >= (uint64_t)backfill->size)
		backfill->range.last = backfill->next + backfill->size - 1;
	else if (!find_last(worker, backfill))
		return false;
	backfill_unwatch(worker);
	if (backfill->in_place && !confined)
		return true;
	watch = (struct watch){ .table = sqlite3_mprintf("%s", backfill->table),
		.confined = confined,
		.first = backfill->range.first,
		.after = backfill->range.last,
		.end = backfill->end };
	if (watch.table == NULL)
		return job_fail_memory(worker);
	sqlite3_preupdate_hook(worker->db, on_change, NULL);
	return true;
}

/* A statement may have a large cost for each run, such as a scan of another table. Smaller ranges
 * would then only pay it more often. So a slow range grows until its size matters to its time. */
static int64_t
next_size(const struct backfill *backfill, int64_t took_ns)
{
	int64_t size = backfill->size, longest_ns = kinds[backfill->kind].longest_ns;
	bool grew = size > backfill->last_size;
	int64_t larger_ns = grew ? took_ns : backfill->took_ns;
	int64_t smaller_ns = grew ? backfill->took_ns : took_ns;

	if (took_ns <= longest_ns)
		return took_ns <= longest_ns / 2 && size < QUICK_ROWS ? 2 * size : size;
	if (size != backfill->last_size && smaller_ns > longest_ns &&
	    larger_ns / 3 < smaller_ns / 2 && backfill->last_size > 0)
		return MIN(2 * size, MOST_ROWS);
	return MAX(size / 2, 1);
}

bool
backfill_advance(struct worker *worker, struct backfill *backfill)
{
	struct range range = backfill->range;
	int64_t took_ns = mg_now_ns() - range.picked_ns, size = next_size(backfill, took_ns);
	uint64_t changed = (uint64_t)(sqlite3_total_changes64(worker->db) - backfill->changes);
	uint64_t span = (uint64_t)range.last - (uint64_t)range.first;
	bool hit = watch.hit, strayed = watch.strayed;

	backfill_unwatch(worker);
	backfill->range = (struct range){ 0 };
	if (strayed)
		return mg_fail(&worker->error, MG_SQL_ERROR,
		    "the backfill changed a row of %s outside its range, and could change it again; "
		    "make all of its condition depend on \"rowid BETWEEN :first AND :last\"",
		    backfill->table);
	if (hit)
		return mg_fail(&worker->error, MG_SQL_ERROR,
		    "the backfill gave a row of %s a rowid that it has yet to reach, and would meet "
		    "that row again; write such rows to another table",
		    backfill->table);
	if (backfill->finished)
		return true;
	backfill->rows +=
	    range.rows > 0 || !backfill->dense ? range.rows : (int64_t)MIN(changed, span + 1);
	backfill->dense = changed > span / 2;
	backfill->last_size = backfill->size;
	backfill->size = size;
	backfill->took_ns = took_ns;
	if (!(backfill->finished = range.last >= backfill->end))
		backfill->next = range.last + 1;
	return true;
}

double
backfill_share(const struct backfill *backfill)
{
	uint64_t start = (uint64_t)backfill->start;

	return backfill->finished ? 1
				  : (double)((uint64_t)backfill->next - start) /
		((double)((uint64_t)backfill->end - start) + 1);
}

bool
backfill_allows_vacuum(struct worker *worker)
{
	struct backfill backfill = { 0 };
	struct ledger ledger;
	bool ok = sql_refresh_schema(worker) && ledger_open(worker, &ledger) &&
	    backfill_load(worker, &ledger, &backfill);

	if (ok && backfill.movable && !backfill.finished)
		ok = mg_fail(&worker->error, MG_SQL_ERROR,
		    "cannot VACUUM until the backfill of %s has finished: that table has no INTEGER "
		    "PRIMARY KEY, so its rowids could change",
		    backfill.table);
	backfill_free(&backfill);
	return ok;
}
