/* Which of the columns that a copy reads go to which column. SQLite tells where a plain
 * result comes from. An expression may hold any column that it names; or, where a view or a
 * subquery could have renamed those, any that the statement reads. */
#include "worker/db/sql.h"
#include "worker/job.h"
#include "worker/scope/private.h"

struct flow {
	const struct copies *copies;
	struct mg_lexer with, listed, select; /* the first two may be empty */
	struct mg_buffer results; /* the text of each, if it can be told */
	struct mg_buffer columns; /* of the target, if the statement does not list them */
	sqlite3_stmt *handle; /* of the SELECT */
	bool selects; /* the rows that it inserts */
	bool compound; /* see flow_is_compound() */
	bool aliased; /* a name in an expression need not be that of a table's column */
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

/* Takes the next item of a list of results or assignments. Returns whether another follows. */
static bool
take_item(struct mg_lexer *list, struct mg_lexer *item)
{
	static const char *const ends[] = { "FROM", "WHERE", "RETURNING", "ON", "ORDER", "LIMIT",
		NULL };
	struct mg_token token, before = { 0 };

	for (*item = *list; (token = mg_lexer_next(list)).kind != MG_TOKEN_END; before = token) {
		if (mg_token_is_symbol(token, ",") ||
		    (mg_token_in(token, ends) && !mg_token_is(before, "DISTINCT"))) {
			item->end = token.text;
			break;
		}
		if (mg_token_is_symbol(token, "("))
			text_skip_to(list, ")");
	}
	return mg_token_is_symbol(token, ",");
}

/* Whether an expression could name a column, other than the one given. */
static bool
names_column(struct mg_lexer text, struct mg_token other_than)
{
	static const char *const plain[] = { "NULL", "CURRENT_TIMESTAMP", "EXCLUDED", NULL };
	struct mg_token token;

	while ((token = mg_lexer_next(&text)).kind != MG_TOKEN_END)
		if (mg_token_is(token, "AS"))
			mg_lexer_next(&text);
		else if ((token.kind == MG_TOKEN_WORD || token.kind == MG_TOKEN_NAME) &&
		    !mg_token_in(token, plain) && !mg_token_is_symbol(peek(text), "(") &&
		    (token.length != other_than.length ||
			memcmp(token.text, other_than.text, token.length) != 0))
			return true;
	return false;
}

/* Whether the tables after its FROM include a subquery, or a function such as json_each(). */
static bool
has_derived_table(struct mg_lexer text)
{
	struct mg_token token, before = { 0 };
	struct mg_lexer rest;

	if (!text_seek_word(&text, "FROM"))
		return false;
	rest = text;
	if (text_seek_word(&rest, "WHERE"))
		text.end = rest.next;
	for (rest = text; (token = mg_lexer_next(&rest)).kind != MG_TOKEN_END; before = token)
		if (mg_token_is(token, "SELECT") ||
		    (mg_token_is_symbol(peek(rest), "(") && !mg_token_is(token, "WHERE") &&
			(before.kind == MG_TOKEN_END || mg_token_is(before, "JOIN") ||
			    mg_token_is_symbol(before, ",."))))
			return true;
	return false;
}

/* After VALUES: whether there are several rows, and more than constants in them. */
static bool
joins_rows(struct mg_lexer text)
{
	struct mg_lexer rows = text;
	int count = 0;

	while (mg_token_is_symbol(mg_lexer_next(&text), "(")) {
		text_skip_to(&text, ")");
		rows.end = text.next;
		count++;
		if (!mg_token_is_symbol(mg_lexer_next(&text), ","))
			break;
	}
	return count > 1 && names_column(rows, (struct mg_token){ 0 });
}

bool
flow_is_compound(struct mg_lexer text)
{
	static const char *const joints[] = { "UNION", "INTERSECT", "EXCEPT", NULL };
	struct mg_token token;

	while ((token = mg_lexer_next(&text)).kind != MG_TOKEN_END)
		if (mg_token_in(token, joints) ||
		    (mg_token_is(token, "VALUES") && joins_rows(text)))
			return true;
	return false;
}

static void
find_results(struct flow *flow)
{
	struct mg_lexer list = flow->select, result;

	flow->compound |= flow_is_compound((struct mg_lexer){ flow->with.next, flow->select.end });
	for (bool more = !flow->compound && mg_token_is(mg_lexer_next(&list), "SELECT"); more;) {
		more = take_item(&list, &result);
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

/* What is known of a value: the column that it is, or else its text, or neither. */
struct value {
	const char *database, *table, *column;
	const struct mg_lexer *text;
};

static bool
holds(const struct flow *flow, const struct value *value, const char *table, const char *column)
{
	if (value->column != NULL)
		return same_table(table, value->database, value->table) &&
		    same_name(value->column, column);
	if (value->text == NULL || text_has_star(*value->text))
		return true;
	return flow->aliased ? names_column(*value->text, (struct mg_token){ 0 })
			     : text_mentions(*value->text, column);
}

/* Where whole rows are followed, a column that keeps its name needs no step of its own. */
static bool
note_value(
    struct worker *worker, const struct flow *flow, const struct value *value, const char *target)
{
	struct columns_of from = { 0 }, to = { .table = flow->copies->target.table };
	bool ok = true;

	names_add_once(&to.columns, target);
	EACH(struct columns_of, source, &flow->copies->sources) {
		bool renames_only =
		    !flow->copies->only_values || same_name(source->table.data, to.table.data);

		from.table = source->table;
		from.columns.length = 0;
		for (const char *read = NULL; (read = names_next(&source->columns, read)) != NULL;)
			if (!(renames_only && same_name(read, target)) &&
			    holds(flow, value, source->table.data, read))
				mg_buffer_add(&from.columns, read, strlen(read) + 1);
		if (ok && (from.columns.length > 0 || from.columns.failed))
			ok = lineage_add(worker, &from, &to);
	}
	mg_buffer_free(&from.columns);
	mg_buffer_free(&to.columns);
	return ok && job_check(worker);
}

static bool
note_result(struct worker *worker, const struct flow *flow, int place, const char *target)
{
	struct value value = { sqlite3_column_database_name(flow->handle, place),
		sqlite3_column_table_name(flow->handle, place),
		flow->compound ? NULL : sqlite3_column_origin_name(flow->handle, place),
		result_at(flow, (size_t)place) };

	/* A function's column is no origin: its values come from the arguments. */
	if (value.database == NULL || value.table == NULL ||
	    sqlite3_table_column_metadata(worker->db, value.database, value.table, NULL, NULL, NULL,
		NULL, NULL, NULL) != SQLITE_OK)
		value.column = NULL;
	return note_value(worker, flow, &value, target);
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
		if (!note_result(worker, flow, place, target))
			return false;
	}
	return true;
}

static bool
note_select(struct worker *worker, struct flow flow, struct mg_lexer text)
{
	bool creates = mg_token_is(peek(text), "CREATE"), ok;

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
		 columns_load(worker, &(struct object){ .name = flow.copies->target.table.data },
		     &flow.columns)) &&
	    note_results(worker, &flow, creates);
	sqlite3_finalize(flow.handle);
	columns_free(&flow.columns);
	mg_buffer_free(&flow.results);
	return ok;
}

/* An upsert's excluded.X holds what the SELECT gave to X, and the authorizer hears nothing of it.
 */
static bool
note_excluded(
    struct worker *worker, const struct flow *flow, struct mg_lexer value, const char *target)
{
	struct columns_of from = { .table = flow->copies->target.table }, to = from;
	struct mg_token token;
	bool ok;

	while ((token = mg_lexer_next(&value)).kind != MG_TOKEN_END)
		if (token_names(token, "excluded") && mg_token_is_symbol(peek(value), ".")) {
			mg_lexer_next(&value);
			if (!token_names(peek(value), target))
				names_add_token(&from.columns, peek(value));
		}
	names_add_once(&to.columns, target);
	ok = (from.columns.length == 0 && !from.columns.failed) ||
	    (copies_note_generated(worker, &from, &to) && lineage_add(worker, &from, &to));
	mg_buffer_free(&from.columns);
	mg_buffer_free(&to.columns);
	return ok;
}

/* "name = value", or "(name, ...) = values". */
static bool
note_assignment(struct worker *worker, const struct flow *flow, struct mg_lexer names)
{
	struct mg_lexer text = names;
	MG_AUTO_BUFFER name = { 0 };
	struct mg_token token;

	text_skip_to(&text, "=");
	for (names.end = text.next; (token = mg_lexer_next(&names)).kind != MG_TOKEN_END;) {
		if (token.kind == MG_TOKEN_SYMBOL)
			continue;
		name.length = 0;
		names_add_token(&name, token);
		if (name.failed)
			return job_fail_memory(worker);
		if (!note_value(worker, flow, &(struct value){ .text = &text }, name.data) ||
		    (flow->selects && !note_excluded(worker, flow, text, name.data)))
			return false;
	}
	return true;
}

static bool
selects(struct mg_lexer text)
{
	return text_seek_word(&text, "SELECT") && text_mentions(text, "FROM");
}

bool
flow_is_possible(struct mg_lexer statement)
{
	struct mg_lexer text = statement, item;

	while (text_seek_word(&text, "SET"))
		for (bool more = true; more;) {
			more = take_item(&text, &item);
			if (names_column(item, peek(item)))
				return true;
		}
	return selects(statement) ||
	    (text_mentions(statement, "SET") && text_mentions(statement, "FROM"));
}

bool
flow_note(struct worker *worker, const struct statement *statement, const struct copies *copies)
{
	struct mg_lexer text = { statement->text, statement->text + statement->length }, item;
	struct flow flow = { .copies = copies,
		.selects = copies->inserts && (!copies->only_values || selects(text)),
		.compound = copies->reads_compound,
		.aliased = copies->views.length > 0 || has_derived_table(text) };
	bool ok = !flow.selects || note_select(worker, flow, text);

	while (ok && text_seek_word(&text, "SET"))
		for (bool more = true; ok && more;) {
			more = take_item(&text, &item);
			ok = note_assignment(worker, &flow, item);
		}
	return ok;
}
