/* SQLite's own planner is the judge. The statement is planned on an empty copy of its tables:
 *   1. as they are;
 *   2. with an index on each column that it could search by. If that leaves fewer scans, or no
 *      sort before a LIMIT, the indexes that this plan cannot do without are the advice;
 *   3. with each of those longer by one such column, for as long as that improves the plan. */
#include "worker/insight/advice.h"

#include <stdio.h>
#include <stdlib.h>

#include "protocol/count.h"
#include "protocol/text/lexer.h"
#include "shm/clock.h"
#include "worker/db/authorizer.h"
#include "worker/db/connection.h"
#include "worker/db/sql.h"
#include "worker/scope/scope.h"

#define MOST_TABLES 16
#define MOST_CANDIDATES 32
#define MOST_WORD_BYTES 65536 /* beyond which no use is noted */
#define MOST_COLUMNS 4 /* of one index */
#define PATIENCE_NS (50 * MG_NS_PER_MS) /* of CPU time, for step 3 */
#define TRIAL_NAME "mg trial "

/* A column of a table, and the index that begins with it. The texts are SQLite's to free. */
struct candidate {
	const char *table;
	char *column;
	bool nocase;
	int columns[MOST_COLUMNS], ncolumns; /* places among the candidates */
};

struct trial {
	struct worker *worker;
	sqlite3 *db;
	const char *sql;
	struct mg_buffer words; /* the statement, its views, and what its triggers and keys use */
	char *tables[MOST_TABLES];
	struct candidate candidates[MOST_CANDIDATES];
	int ntables, ncandidates;
	bool writes;
	bool limited; /* it has a LIMIT, so rows that come in order can end a scan early */
};

struct verdict {
	bool planned;
	int scans, sorts;
	int narrowing; /* by our indexes: 2 for each "=", 1 for each bound of a range */
	uint32_t searched, scanned; /* a bit for each candidate whose index is used in that way */
};

/* A search for min() or max() that uses no index goes through all rows, unless it is of the rowid.
 */
bool
advice_is_scan(const char *detail)
{
	if (strstr(detail, " VIRTUAL TABLE") != NULL)
		return false;
	if (strncmp(detail, "SEARCH ", strlen("SEARCH ")) == 0)
		return strstr(detail, " USING ") == NULL ||
		    strstr(detail, " USING AUTOMATIC ") != NULL;
	return strncmp(detail, "SCAN ", strlen("SCAN ")) == 0 &&
	    strstr(detail, " CONSTANT ROW") == NULL && strstr(detail, " VALUES CLAUSE") == NULL;
}

static int64_t
cpu_ns(void)
{
	struct timespec used = { 0 };

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return used.tv_sec * MG_NS_PER_S + used.tv_nsec;
}

/* Only the first statement of the text, as when SQLite reads a schema. */
static bool
run(struct trial *trial, const char *sql)
{
	MG_AUTO_STATEMENT *statement = NULL;

	return sql != NULL &&
	    sqlite3_prepare_v2(trial->db, sql, -1, &statement, NULL) == SQLITE_OK &&
	    sqlite3_step(statement) == SQLITE_DONE;
}

static bool
is_mentioned(const struct trial *trial, const char *name)
{
	return !trial->words.failed && strcasestr(trial->words.data, name) != NULL;
}

/* A view is mostly newer than the views that it uses, so the newest come first. */
static void
copy_schema(struct trial *trial)
{
	struct worker *worker = trial->worker;
	MG_AUTO_STATEMENT *row = sql_prepare(worker,
	    "SELECT type, tbl_name, sql FROM main.sqlite_schema"
	    " WHERE sql LIKE 'CREATE %'"
	    " ORDER BY type != 'view', type = 'trigger', iif(type = 'view', -rowid, rowid)");

	while (row != NULL && sql_step(worker, row) == SQL_ROW) {
		const char *type = sql_text(row, 0), *name = sql_text(row, 1),
			   *sql = sql_text(row, 2);

		if ((!trial->writes && strcmp(type, "trigger") == 0) ||
		    !is_mentioned(trial, name) || !run(trial, sql))
			continue;
		if (strcmp(type, "view") == 0)
			mg_buffer_printf(&trial->words, "\n; %s", sql);
		else if (strcmp(type, "table") == 0 && trial->ntables < MOST_TABLES &&
		    (trial->tables[trial->ntables] = sqlite3_mprintf("%s", name)) != NULL)
			trial->ntables++;
	}
}

static void
add_name(struct mg_buffer *out, const char *name)
{
	struct mg_lexer lexer = { name, name + strlen(name) };
	bool bare = mg_lexer_raw(&lexer).kind == MG_TOKEN_WORD && lexer.next == lexer.end &&
	    !sqlite3_keyword_check(name, (int)strlen(name));
	char *text = sqlite3_mprintf(bare ? "%s" : "\"%w\"", name);

	out->failed |= text == NULL || !mg_buffer_puts(out, text);
	sqlite3_free(text);
}

static int
note_use(void *arg, int action, const char *table, const char *column, const char *database,
    const char *within)
{
	const char *names[] = { table, action == SQLITE_READ ? column : NULL, within };
	struct mg_buffer *words = arg;

	(void)database;
	if (words->length > MOST_WORD_BYTES ||
	    (action != SQLITE_READ && action != SQLITE_INSERT && action != SQLITE_UPDATE &&
		action != SQLITE_DELETE))
		return SQLITE_OK;
	mg_buffer_puts(words, "\n; FROM");
	for (size_t i = 0; i < MG_COUNT(names); i++)
		if (names[i] != NULL && *names[i] != '\0' && mg_buffer_puts(words, " "))
			add_name(words, names[i]);
	return SQLITE_OK;
}

/* The text of a write does not tell what its triggers and foreign keys use. */
static void
note_uses(struct trial *trial)
{
	authorizer_overhear(
	    trial->worker, sqlite3_mprintf("%s", trial->sql), note_use, &trial->words);
}

static void
add_definition(const struct trial *trial, const struct candidate *index, const char *name,
    struct mg_buffer *out)
{
	mg_buffer_puts(out, "CREATE INDEX ");
	add_name(out, name);
	mg_buffer_puts(out, " ON ");
	add_name(out, index->table);
	for (int i = 0; i < index->ncolumns; i++) {
		const struct candidate *column = &trial->candidates[index->columns[i]];

		mg_buffer_puts(out, i == 0 ? "(" : ", ");
		add_name(out, column->column);
		mg_buffer_puts(out, column->nocase ? " COLLATE NOCASE" : "");
	}
	mg_buffer_puts(out, ");");
}

/* Makes the candidate's index anew, with the columns that it now has, if any. */
static bool
make_index(struct trial *trial, int place)
{
	MG_AUTO_BUFFER sql = { 0 };
	char name[sizeof TRIAL_NAME + 16];

	snprintf(name, sizeof name, TRIAL_NAME "%d", place);
	if (!mg_buffer_printf(&sql, "DROP INDEX IF EXISTS \"%s\"", name) || !run(trial, sql.data))
		return false;
	sql.length = 0;
	add_definition(trial, &trial->candidates[place], name, &sql);
	return trial->candidates[place].ncolumns == 0 || (!sql.failed && run(trial, sql.data));
}

static void
add_candidate(struct trial *trial, const char *table, const char *column, bool nocase)
{
	int place = trial->ncandidates;

	for (const struct candidate *old = trial->candidates; old < trial->candidates + place;
	     old++)
		if (old->table == table && old->nocase == nocase &&
		    sqlite3_stricmp(old->column, column) == 0)
			return;
	if (place == MOST_CANDIDATES)
		return;
	trial->candidates[place] =
	    (struct candidate){ table, sqlite3_mprintf("%s", column), nocase, { place }, 1 };
	if (trial->candidates[place].column != NULL && make_index(trial, place))
		trial->ncandidates++;
	else
		sqlite3_free(trial->candidates[place].column);
}

/* LIKE 'abc%' can use only an index that ignores case. */
static bool
compares_without_case(struct mg_lexer rest)
{
	static const char *const words[] = { "LIKE", "NOCASE", NULL };

	for (int ahead = 0; ahead < 4; ahead++)
		if (mg_token_in(mg_lexer_next(&rest), words))
			return true;
	return false;
}

/* Whether the table has such a column, other than the name of its rowid. */
static bool
can_index(struct trial *trial, const char *table, const char *column)
{
	MG_AUTO_STATEMENT *rowid = NULL;
	int key = 0;
	char *sql;

	if (sqlite3_table_column_metadata(
		trial->db, "main", table, column, NULL, NULL, NULL, &key, NULL) != SQLITE_OK)
		return false;
	if (key && (sql = sqlite3_mprintf("SELECT rowid FROM \"%w\"", table)) != NULL) {
		sqlite3_prepare_v2(trial->db, sql, -1, &rowid, NULL);
		sqlite3_free(sql);
	}
	return rowid == NULL || sqlite3_stricmp(sqlite3_column_origin_name(rowid, 0), column) != 0;
}

static void
add_candidates(struct trial *trial)
{
	static const char *const clauses[] = { "FROM", "WHERE", "MIN", "MAX", NULL };
	struct mg_lexer rest = { trial->words.data, trial->words.data + trial->words.length };
	MG_AUTO_BUFFER name = { 0 };
	bool in_clause = false;
	struct mg_token token;

	while ((token = mg_lexer_next(&rest)).kind != MG_TOKEN_END) {
		in_clause |= mg_token_in(token, clauses);
		if (!in_clause || (token.kind != MG_TOKEN_WORD && token.kind != MG_TOKEN_NAME))
			continue;
		trial->limited |= mg_token_is(token, "LIMIT");
		name.length = 0;
		mg_token_unquote(&name, token);
		for (int i = 0; !name.failed && i < trial->ntables; i++) {
			if (!can_index(trial, trial->tables[i], name.data))
				continue;
			add_candidate(trial, trial->tables[i], name.data, false);
			if (compares_without_case(rest))
				add_candidate(trial, trial->tables[i], name.data, true);
		}
	}
}

static void
judge_step(struct verdict *verdict, const char *detail)
{
	const char *ours = strstr(detail, "INDEX " TRIAL_NAME);
	unsigned long place;
	char *terms;

	verdict->scans += advice_is_scan(detail);
	verdict->sorts +=
	    strstr(detail, "TEMP B-TREE") != NULL && strstr(detail, "ORDER BY") != NULL;
	if (ours == NULL ||
	    (place = strtoul(ours + strlen("INDEX " TRIAL_NAME), &terms, 10)) >= MOST_CANDIDATES)
		return;
	*(advice_is_scan(detail) ? &verdict->scanned : &verdict->searched) |= UINT32_C(1) << place;
	for (; (terms = strchr(terms, '?')) != NULL; terms++)
		verdict->narrowing += terms[-1] == '=' ? 2 : 1;
}

static struct verdict
judge(struct trial *trial)
{
	char *sql = sqlite3_mprintf("EXPLAIN QUERY PLAN %s", trial->sql);
	MG_AUTO_STATEMENT *steps = NULL;
	struct verdict verdict = { 0 };

	if (sql != NULL && sqlite3_prepare_v2(trial->db, sql, -1, &steps, NULL) == SQLITE_OK) {
		while (sqlite3_step(steps) == SQLITE_ROW)
			judge_step(&verdict, sql_text(steps, PLAN_DETAIL));
		verdict.planned = true;
	}
	sqlite3_free(sql);
	return verdict;
}

static bool
is_better(struct verdict new, struct verdict old)
{
	return new.planned &&new.scans <= old.scans &&
	    2 * new.narrowing - new.sorts > 2 * old.narrowing - old.sorts;
}

/* Adds the column that helps most, if any does. */
static bool
lengthen(struct trial *trial, int place, struct verdict *best, int64_t until_ns)
{
	struct candidate *index = &trial->candidates[place];
	int last = index->ncolumns++, chosen = -1;

	for (int other = 0; other < trial->ncandidates && cpu_ns() < until_ns; other++) {
		bool fresh = trial->candidates[other].table == index->table;
		struct verdict verdict;

		for (int i = 0; i < last; i++)
			fresh &= index->columns[i] != other;
		index->columns[last] = other;
		if (fresh && make_index(trial, place) && is_better(verdict = judge(trial), *best)) {
			*best = verdict;
			chosen = other;
		}
	}
	index->columns[last] = chosen;
	index->ncolumns -= chosen == -1;
	return make_index(trial, place) && chosen != -1;
}

/* Its name is made of its table's and columns', unless the tenant has used that. */
static void
advise(struct trial *trial, const struct candidate *index, struct mg_buffer *out)
{
	MG_AUTO_STATEMENT *taken = sql_prepare(
	    trial->worker, "SELECT 1 FROM main.sqlite_schema WHERE name = ? COLLATE NOCASE");
	MG_AUTO_BUFFER name = { 0 }, line = { 0 };

	mg_buffer_puts(&name, index->table);
	for (int i = 0; i < index->ncolumns; i++)
		mg_buffer_printf(&name, "_%s", trial->candidates[index->columns[i]].column);
	while (taken != NULL && mg_buffer_puts(&name, "_idx") &&
	    sqlite3_bind_text(taken, 1, name.data, -1, SQLITE_TRANSIENT) == SQLITE_OK &&
	    sql_step(trial->worker, taken) == SQL_ROW)
		sqlite3_reset(taken);
	if (!name.failed)
		add_definition(trial, index, name.data, &line);
	if (!name.failed && !line.failed && strchr(line.data, '\n') == NULL)
		mg_buffer_printf(out, "%s\n", line.data);
}

static void
drop_index(struct trial *trial, int place)
{
	trial->candidates[place].ncolumns = 0;
	make_index(trial, place);
}

/* Of two indexes that are as good, the planner takes ours, though the tenant has the other. */
static void
drop_if_needless(struct trial *trial, int place, struct verdict *best)
{
	struct verdict without;

	drop_index(trial, place);
	without = judge(trial);
	if (without.planned && without.scans <= best->scans &&
	    (!trial->limited || without.sorts <= best->sorts)) {
		*best = without;
	} else {
		trial->candidates[place].ncolumns = 1;
		make_index(trial, place);
	}
}

static void
try_indexes(struct trial *trial, struct mg_buffer *out)
{
	struct verdict before = judge(trial), best;
	int64_t until_ns = cpu_ns() + PATIENCE_NS;
	uint32_t chosen;

	if (before.scans == 0)
		return;
	add_candidates(trial);
	best = judge(trial);
	chosen = best.scans < before.scans ? best.searched : 0;
	if (trial->limited && best.sorts < before.sorts)
		chosen = best.searched | best.scanned;
	if (chosen == 0)
		return;
	for (int place = 0; place < trial->ncandidates; place++)
		if (!(chosen >> place & 1))
			drop_index(trial, place);
	best = judge(trial);
	for (int place = 0; place < trial->ncandidates; place++)
		if (chosen >> place & 1)
			drop_if_needless(trial, place, &best);
	for (int place = 0; place < trial->ncandidates; place++) {
		const struct candidate *index = &trial->candidates[place];

		if (index->ncolumns == 0)
			continue;
		while (index->ncolumns < MOST_COLUMNS && lengthen(trial, place, &best, until_ns))
			continue;
		advise(trial, index, out);
	}
}

void
advice_find(struct worker *worker, const char *sql, bool writes, struct mg_buffer *out)
{
	struct trial trial = { worker, .sql = sql, .writes = writes };
	int keys = 0;

	if (mg_buffer_puts(&trial.words, sql) &&
	    sqlite3_open_v2(":memory:", &trial.db, SQLITE_OPEN_READWRITE, NULL) == SQLITE_OK) {
		connection_watch(worker, trial.db);
		sqlite3_db_config(trial.db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
		sqlite3_db_config(trial.db, SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, 0, NULL);
		sqlite3_db_config(worker->db, SQLITE_DBCONFIG_ENABLE_FKEY, -1, &keys);
		sqlite3_db_config(trial.db, SQLITE_DBCONFIG_ENABLE_FKEY, keys, NULL);
		sqlite3_db_config(trial.db, SQLITE_DBCONFIG_TRIGGER_EQP, 1, NULL);
		run(&trial, "PRAGMA page_size = 512");
		run(&trial, "BEGIN");
		if (writes)
			note_uses(&trial);
		copy_schema(&trial);
		if (worker->scope != NULL)
			scope_hide_in_copy(worker, trial.db);
		if (!trial.words.failed)
			try_indexes(&trial, out);
	}
	sqlite3_close(trial.db);
	mg_buffer_free(&trial.words);
	for (int i = 0; i < trial.ncandidates; i++)
		sqlite3_free(trial.candidates[i].column);
	for (int i = 0; i < trial.ntables; i++)
		sqlite3_free(trial.tables[i]);
}
