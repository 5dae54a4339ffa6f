/* Which of the columns that a copy reads go to a column of another name. SQLite tells where a plain
 * result comes from. An expression may hold any column that it names; or, where a view or a
 * subquery could have renamed those, any that the statement reads. */
#include "worker/db/sql.h"
#include "worker/job.h"
#include "worker/scope/private.h"

struct flow {
	const struct copies *copies;
	struct mg_lexer with, listed, select; /* the first two may be empty */
	struct mg_buffer results; /* the text of each, if its words are those of tables' columns */
	struct mg_buffer columns; /* of the target, if the statement does not list them */
	sqlite3_stmt *handle; /* of the SELECT */
	bool compound;
};

static struct mg_token
peek(struct mg_lexer text)
{
	return mg_lexer_next(&text);
}

/* Up to an upsert's clause, RETURNING or the end. */
static struct mg_lexer
select_at(struct mg_lexer text)
{
	struct mg_lexer rest = text;
	struct mg_token token;

	do
		token = mg_lexer_next(&rest);
	while (token.kind != MG_TOKEN_END && token.kind != MG_TOKEN_SEMICOLON &&
	    !mg_token_is(token, "RETURNING") &&
	    !(mg_token_is(token, "ON") && mg_token_is(peek(rest), "CONFLICT")));
	return (struct mg_lexer){ text.next, token.text };
}

static void
split_insert(struct flow *flow, struct mg_lexer text)
{
	struct mg_token token, before = { 0 };

	flow->with = (struct mg_lexer){ text.next, text.next };
	for (; (token = mg_lexer_next(&text)).kind != MG_TOKEN_END && !mg_token_is(token, "INTO");
	     before = token)
		if (mg_token_is(token, "INSERT") ||
		    (mg_token_is(token, "REPLACE") && !mg_token_is(before, "OR")))
			flow->with.end = token.text;
	if (text_seek_inserted(&text)) {
		flow->listed = text;
		text_skip_to(&text, ")");
		flow->listed.end = text.next;
	}
	flow->select = select_at(text);
}

static void
find_results(struct flow *flow)
{
	static const char *const joints[] = { "UNION", "INTERSECT", "EXCEPT", NULL };
	struct mg_lexer rest = flow->select, list = rest;
	bool flat = !flow->copies->through_view && mg_token_is(mg_lexer_next(&list), "SELECT");
	struct mg_lexer from = list;
	struct mg_token token;

	for (rest.next = flow->with.next; (token = mg_lexer_next(&rest)).kind != MG_TOKEN_END;)
		flow->compound |= mg_token_in(token, joints);
	if (!flat || flow->compound || !text_seek_word(&from, "FROM") ||
	    text_mentions(from, "SELECT"))
		return;
	for (list.end = from.next; list.next < list.end;) {
		struct mg_lexer result = list;

		text_skip_to(&list, ",");
		result.end = list.next;
		mg_buffer_add(&flow->results, &result, sizeof result);
	}
}

/* The text of that result, if it can be told. One star stands for as many as are missing. */
static const struct mg_lexer *
result_at(const struct flow *flow, size_t place)
{
	const struct mg_lexer *results = (const struct mg_lexer *)flow->results.data;
	size_t listed = flow->results.length / sizeof *results, stars = 0, star = 0;
	size_t count = (size_t)sqlite3_column_count(flow->handle);

	for (size_t i = 0; i < listed; i++)
		if (text_has_star(results[i]) && stars++ == 0)
			star = i;
	if (listed == 0 || listed > count || stars > 1 || (stars == 0 && listed != count))
		return NULL;
	if (stars == 0 || place < star)
		return &results[place];
	return place > star + count - listed ? &results[place - (count - listed)] : NULL;
}

static bool
note_result(struct worker *worker, const struct flow *flow, int place, const char *target)
{
	const char *table = sqlite3_column_table_name(flow->handle, place);
	const char *origin =
	    flow->compound ? NULL : sqlite3_column_origin_name(flow->handle, place);
	const struct mg_lexer *text = origin == NULL ? result_at(flow, (size_t)place) : NULL;
	struct columns_of from = { 0 }, to = { .table = flow->copies->target.table };
	bool ok = true;

	names_add_once(&to.columns, target);
	EACH(struct columns_of, source, &flow->copies->sources) {
		const struct mg_buffer *read = &source->columns;

		from.table = source->table;
		from.columns.length = 0;
		for (size_t at = 0; at < read->length; at += strlen(read->data + at) + 1) {
			const char *column = read->data + at;
			bool flows = origin != NULL
			    ? same_name(table, source->table.data) && same_name(origin, column)
			    : text == NULL || text_mentions(*text, column);

			if (flows && !same_name(column, target))
				mg_buffer_add(&from.columns, column, strlen(column) + 1);
		}
		if (ok && (from.columns.length > 0 || from.columns.failed))
			ok = lineage_add(worker, &from, &to);
	}
	mg_buffer_free(&from.columns);
	mg_buffer_free(&to.columns);
	return ok;
}

/* The name of the column that gets the next result; or NULL. */
static const char *
next_target(struct flow *flow, size_t *unlisted, struct mg_buffer *name)
{
	const struct column *columns = (const struct column *)flow->columns.data;

	if (flow->listed.next != flow->listed.end) {
		name->length = 0;
		mg_token_unquote(name, mg_lexer_next(&flow->listed));
		mg_lexer_next(&flow->listed);
		return name->failed ? NULL : name->data;
	}
	for (; *unlisted < flow->columns.length / sizeof *columns; ++*unlisted)
		if (!columns[*unlisted].generated)
			return columns[(*unlisted)++].name;
	return NULL;
}

static bool
note_results(struct worker *worker, struct flow *flow, bool creates)
{
	MG_AUTO_BUFFER name = { 0 };
	size_t unlisted = 0;

	find_results(flow);
	for (int place = 0; place < sqlite3_column_count(flow->handle); place++) {
		const char *target = creates ? sqlite3_column_name(flow->handle, place)
					     : next_target(flow, &unlisted, &name);

		if (target == NULL)
			return job_fail_memory(worker);
		if (!job_check(worker) || !note_result(worker, flow, place, target))
			return false;
	}
	return true;
}

bool
flow_note(struct worker *worker, const struct statement *statement, const struct copies *copies)
{
	struct mg_lexer text = { statement->text, statement->text + statement->length };
	struct flow flow = { .copies = copies };
	bool creates = mg_token_is(statement->keyword, "CREATE"), ok;

	if (creates && text_seek_word(&text, "AS")) {
		flow.with = (struct mg_lexer){ text.next, text.next };
		flow.select = select_at(text);
	} else {
		split_insert(&flow, text);
	}
	flow.handle = sql_prepare_made(worker,
	    sqlite3_mprintf("%.*s SELECT * FROM (%.*s\n)", (int)(flow.with.end - flow.with.next),
		flow.with.next, (int)(flow.select.end - flow.select.next), flow.select.next));
	/* DEFAULT VALUES is no SELECT, and moves nothing. */
	if (flow.handle == NULL)
		return sql_forgive(worker, false);
	ok = (creates || flow.listed.next != flow.listed.end ||
		 columns_load(worker, &(struct object){ .name = copies->target.table.data },
		     &flow.columns)) &&
	    note_results(worker, &flow, creates);
	sqlite3_finalize(flow.handle);
	columns_free(&flow.columns);
	mg_buffer_free(&flow.results);
	return ok;
}
