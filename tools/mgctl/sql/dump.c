#include "tools/mgctl/sql/dump.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/count.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/sql/literal.h"
#include "tools/mgctl/sql/shadow.h"

/* Inserting a table's name into it fails. */
#define MAKE_ORPHANS \
	"CREATE TEMP VIEW mgctl_orphans AS SELECT '' AS name;" \
	"CREATE TEMP TRIGGER mgctl_orphans INSTEAD OF INSERT ON mgctl_orphans BEGIN SELECT " \
	"RAISE(ABORT, 'FOREIGN KEY constraint failed: a row of ' || new.name || ' has no parent; to " \
	"load it as it is, begin with PRAGMA foreign_keys=OFF; BEGIN TRANSACTION;'); END;"
#define FIND_ORPHANS "INSERT INTO temp.mgctl_orphans SELECT \"table\" FROM pragma_foreign_key_check"
/* While a long run of shadow rows is put aside, the server must not take the transaction for
 * abandoned. */
#define SIGN_OF_LIFE "SELECT 1;"
#define SIGN_OF_LIFE_BYTES (1 << 20)
#define RESERVED_PREFIX "_mg_"
#define LITESTREAM_PREFIX "_litestream_"
#define FAILED_DUMP_MARK " -- due to errors"

enum stage {
	STAGE_BODY,
	STAGE_REFILL, /* of the virtual tables */
	STAGE_AFTER
};

enum verdict {
	VERDICT_SEND,
	VERDICT_DROP,
	VERDICT_FAIL
};

/* What becomes of the rows of a table. */
enum route {
	ROUTE_SERVER,
	ROUTE_BOTH, /* after a VACUUM, shadow tables come before their virtual table */
	ROUTE_SHADOW,
	ROUTE_NOWHERE,
};

struct dump {
	struct reader *reader;
	enum export kind;
	bool bare, checks_keys;
	bool counts; /* a table has AUTOINCREMENT, so there is a sqlite_sequence */
	bool refills; /* a shadow table may have rows */
	bool removes; /* it may have left orphans in a table that it did not fill */
	enum stage stage;
	struct mg_position position; /* of the last statement that was read */
	struct shadows shadows;
	json_t *routes, *filled; /* by the name of a table */
	struct mg_buffer name, rewritten;
	struct mg_buffer queue; /* statements that go before any more is read, from "sent" on */
	size_t sent;
	struct mg_buffer ending; /* statements that wait for the end */
};

struct dump *
dump_open(struct reader *reader, enum export kind, bool bare, bool enforced)
{
	struct dump *dump = must(calloc(1, sizeof *dump));

	*dump = (struct dump){ reader, kind, bare,
		.checks_keys = enforced && export_needs_keys_off(kind),
		.position = reader->position, .routes = must(json_object()),
		.filled = must(json_object()) };
	if (dump->checks_keys)
		mg_buffer_puts(&dump->queue, "PRAGMA foreign_keys=OFF;");
	if (kind == EXPORT_D1 && !bare)
		mg_buffer_puts(&dump->queue, "BEGIN;");
	return dump;
}

void
dump_close(struct dump *dump)
{
	if (dump == NULL)
		return;
	shadows_close(&dump->shadows);
	json_decref(dump->routes);
	json_decref(dump->filled);
	mg_buffer_free(&dump->name);
	mg_buffer_free(&dump->rewritten);
	mg_buffer_free(&dump->queue);
	mg_buffer_free(&dump->ending);
	free(dump);
}

static void
add_made(struct mg_buffer *out, char *sql)
{
	mg_buffer_puts(out, must(sql));
	sqlite3_free(sql);
}

static void
set_route(struct dump *dump, const char *name, enum route route)
{
	json_object_set_new_nocheck(dump->routes, name, must(json_integer(route)));
}

static const char *
take_name(struct dump *dump, struct mg_lexer *lexer)
{
	dump->name.length = 0;
	mg_token_unquote(&dump->name, mg_lexer_next(lexer));
	return dump->name.failed ? "" : dump->name.data;
}

static bool
reserved(const char *name)
{
	return strncmp(name, RESERVED_PREFIX, strlen(RESERVED_PREFIX)) == 0 ||
	    strncmp(name, LITESTREAM_PREFIX, strlen(LITESTREAM_PREFIX)) == 0;
}

static enum verdict
fail(const struct dump *dump, struct mg_position position, const char *problem)
{
	report_note("%s:%zu: %s", dump->reader->name, position.line, problem);
	return VERDICT_FAIL;
}

static enum verdict
use_rewritten(struct dump *dump, struct statement *statement)
{
	if (dump->rewritten.failed)
		return fail(dump, statement->position, "out of memory");
	statement->text = dump->rewritten.data;
	statement->length = dump->rewritten.length;
	return VERDICT_SEND;
}

static enum verdict
divert(struct dump *dump, const struct statement *statement, enum verdict then)
{
	return shadows_run(&dump->shadows, statement->text, statement->length)
	    ? then
	    : fail(dump, statement->position, shadows_problem(&dump->shadows));
}

static enum verdict
respell_values(struct dump *dump, struct statement *statement)
{
	struct mg_lexer insert = { statement->text, statement->text + statement->length };

	return literal_respell(&dump->rewritten, insert) ? use_rewritten(dump, statement)
							 : VERDICT_SEND;
}

static bool
definition_holds(const struct dump *dump, const char *pattern)
{
	const struct mg_buffer *text = &dump->rewritten;

	return export_holds((struct mg_lexer){ text->data, text->data + text->length }, pattern);
}

static bool
contentless(const struct dump *dump)
{
	static const char *const spellings[] = { "content=''", "content=\"\"", "content=[]",
		"content=``", "content=,", "content=)" };

	for (size_t i = 0; i < MG_COUNT(spellings); i++)
		if (definition_holds(dump, spellings[i]))
			return true;
	return false;
}

/* The tables that now turn out to be its shadow tables make way for it. */
static enum verdict
create_virtual_table(struct dump *dump, const struct statement *statement, const char *name)
{
	bool external = definition_holds(dump, "content=");
	const char *other;
	json_t *route;

	if (external) {
		char *content = must(sqlite3_mprintf("%s_content", name));

		set_route(dump, content, ROUTE_SERVER);
		sqlite3_free(content);
	}
	if (dump->rewritten.failed ||
	    !shadows_define(&dump->shadows, name, dump->rewritten.data, external))
		return fail(dump, statement->position, shadows_problem(&dump->shadows));
	json_object_foreach(dump->routes, other, route) {
		if (json_integer_value(route) != ROUTE_BOTH || !shadow_is(&dump->shadows, other))
			continue;
		json_integer_set(route, ROUTE_SHADOW);
		json_object_del(dump->filled, other);
		add_made(&dump->queue, sqlite3_mprintf("DROP TABLE \"%w\";", other));
	}
	mg_buffer_printf(&dump->queue, "%s\n;", dump->rewritten.data);
	return VERDICT_DROP;
}

/* The first value left is the table's name, and the last string its definition. */
static enum verdict
insert_virtual_table(struct dump *dump, struct statement *statement, struct mg_lexer values)
{
	const char *name = take_name(dump, &values);
	struct mg_token definition = { .text = "" };

	for (struct mg_token token; (token = mg_lexer_next(&values)).kind != MG_TOKEN_END;)
		if (token.kind == MG_TOKEN_STRING)
			definition = token;
	dump->rewritten.length = 0;
	mg_token_unquote(&dump->rewritten, definition);
	if (contentless(dump))
		return fail(dump, statement->position,
		    "a contentless full-text table cannot be rebuilt from a dump; load the "
		    "database file with mgctl tenant import");
	set_route(dump, name, ROUTE_NOWHERE);
	return create_virtual_table(dump, statement, name);
}

/* Python lists the counters by name, which may be before the first table that has one. */
static enum verdict
postpone(struct dump *dump, const struct statement *statement)
{
	mg_buffer_printf(&dump->ending, "%.*s\n;", (int)statement->length, statement->text);
	return VERDICT_DROP;
}

static enum verdict
judge_insert(struct dump *dump, struct statement *statement, struct mg_lexer rest)
{
	const char *name = take_name(dump, &rest);
	json_int_t route = json_integer_value(json_object_get(dump->routes, name));

	/* Only some builds of SQLite keep these samples for the planner. */
	if (route == ROUTE_NOWHERE || reserved(name) || strcmp(name, "sqlite_stat3") == 0 ||
	    strcmp(name, "sqlite_stat4") == 0)
		return VERDICT_DROP;
	if ((strcmp(name, "sqlite_schema") == 0 || strcmp(name, "sqlite_master") == 0) &&
	    export_take(&rest, "(type,name,tbl_name,rootpage,sql)VALUES('table',"))
		return insert_virtual_table(dump, statement, rest);
	if (respell_values(dump, statement) == VERDICT_FAIL)
		return VERDICT_FAIL;
	if (strcmp(name, "sqlite_sequence") == 0)
		return postpone(dump, statement);
	if (export_take(&rest, "."))
		dump->removes = true;
	else if (dump->checks_keys && route != ROUTE_SHADOW)
		json_object_set_new_nocheck(dump->filled, name, json_true());
	if (route == ROUTE_SERVER)
		return VERDICT_SEND;
	dump->refills = true;
	return divert(dump, statement, route == ROUTE_BOTH ? VERDICT_SEND : VERDICT_DROP);
}

static enum verdict
judge_table(struct dump *dump, struct statement *statement, struct mg_lexer rest)
{
	struct mg_lexer ahead = rest;
	bool quoted = mg_lexer_next(&ahead).kind != MG_TOKEN_WORD, shadow;
	const char *name = take_name(dump, &rest);

	if (strcmp(name, "sqlite_stat1") == 0)
		mg_buffer_puts(&dump->queue, "ANALYZE sqlite_schema;");
	if (reserved(name) || strncmp(name, "sqlite_", strlen("sqlite_")) == 0)
		return VERDICT_DROP;
	dump->counts = dump->counts || export_holds(rest, "AUTOINCREMENT");
	/* The modules quote their tables' names. */
	if (!quoted || json_object_get(dump->routes, name) != NULL ||
	    !shadow_possible(&dump->shadows, name))
		return VERDICT_SEND;
	if (divert(dump, statement, VERDICT_SEND) == VERDICT_FAIL)
		return VERDICT_FAIL;
	shadow = shadow_is(&dump->shadows, name);
	set_route(dump, name, shadow ? ROUTE_SHADOW : ROUTE_BOTH);
	return shadow ? VERDICT_DROP : VERDICT_SEND;
}

static enum verdict
judge_create(struct dump *dump, struct statement *statement, struct mg_lexer rest)
{
	bool virtual = export_take(&rest, "VIRTUAL");

	if (export_take(&rest, "INDEX") || export_take(&rest, "UNIQUE INDEX"))
		return reserved(take_name(dump, &rest)) ? VERDICT_DROP : VERDICT_SEND;
	if (!export_take(&rest, "TABLE"))
		return VERDICT_SEND;
	export_take(&rest, "IF NOT EXISTS");
	if (!virtual)
		return judge_table(dump, statement, rest);
	dump->rewritten.length = 0;
	mg_buffer_add(&dump->rewritten, statement->text, statement->length);
	take_name(dump, &rest);
	return export_take(&rest, "USING") ? create_virtual_table(dump, statement, dump->name.data)
					   : VERDICT_SEND;
}

static enum verdict
judge(struct dump *dump, struct statement *statement)
{
	struct mg_lexer rest = { statement->text, statement->text + statement->length };

	if (export_take(&rest, "INSERT INTO"))
		return judge_insert(dump, statement, rest);
	if (export_take(&rest, "CREATE"))
		return judge_create(dump, statement, rest);
	/* Far into a script of CREATE statements, its own transaction may follow. */
	if (dump->kind == EXPORT_SCHEMA)
		return VERDICT_SEND;
	if (export_take(&rest, "BEGIN"))
		return dump->bare ? VERDICT_DROP : VERDICT_SEND;
	if (export_take(&rest, "PRAGMA writable_schema="))
		return VERDICT_DROP;
	if (export_take(&rest, "DELETE FROM sqlite_sequence;") ||
	    export_take(&rest, "DELETE FROM \"sqlite_sequence\";"))
		return postpone(dump, statement);
	if (export_take(&rest, "COMMIT") || export_take(&rest, "END")) {
		dump->stage = STAGE_REFILL;
		return VERDICT_DROP;
	}
	if (!export_take(&rest, "ROLLBACK;")) {
		dump->removes |= !export_take(&rest, "PRAGMA") && !export_take(&rest, "ANALYZE");
		return VERDICT_SEND;
	}
	if (strncmp(rest.end, FAILED_DUMP_MARK, strlen(FAILED_DUMP_MARK)) == 0)
		return fail(
		    dump, statement->position, "sqlite3 met errors while it made this dump");
	dump->stage = STAGE_AFTER;
	return VERDICT_SEND;
}

static void
queue_ending(struct dump *dump)
{
	const char *name;
	json_t *unused;

	dump->queue.failed |= dump->ending.failed;
	if (dump->ending.length > 0 &&
	    (dump->counts || strcasestr(dump->ending.data, "INSERT") != NULL))
		mg_buffer_puts(&dump->queue, dump->ending.data);
	if (dump->checks_keys)
		mg_buffer_puts(&dump->queue, MAKE_ORPHANS);
	if (dump->checks_keys && dump->removes)
		mg_buffer_puts(&dump->queue, FIND_ORPHANS " LIMIT 1;");
	else
		json_object_foreach(dump->filled, name, unused)
			add_made(&dump->queue, sqlite3_mprintf(FIND_ORPHANS "(%Q) LIMIT 1;", name));
	if (!dump->bare && dump->kind != EXPORT_SCHEMA)
		mg_buffer_puts(&dump->queue, "COMMIT;");
	if (dump->checks_keys && !dump->bare)
		mg_buffer_puts(&dump->queue, "PRAGMA foreign_keys=ON;");
	dump->stage = STAGE_AFTER;
}

static enum verdict
refill(struct dump *dump, struct statement *out)
{
	const char *sql = NULL;

	if (dump->refills && !shadows_next(&dump->shadows, &sql))
		return fail(dump, dump->position, shadows_problem(&dump->shadows));
	if (sql == NULL) {
		queue_ending(dump);
		return VERDICT_DROP;
	}
	*out = (struct statement){ sql, strlen(sql), dump->position };
	return respell_values(dump, out);
}

static enum verdict
dequeue(struct dump *dump, struct statement *out)
{
	struct mg_lexer lexer = { dump->queue.data + dump->sent,
		dump->queue.data + dump->queue.length };

	if (dump->queue.failed)
		return fail(dump, dump->position, "out of memory");
	if (!mg_lexer_seek_statement(&lexer)) {
		dump->queue.length = dump->sent = 0;
		return VERDICT_DROP;
	}
	*out = (struct statement){ lexer.next, 0, dump->position };
	mg_lexer_skip_statement(&lexer);
	out->length = (size_t)(lexer.next - out->text);
	dump->sent = (size_t)(lexer.next - dump->queue.data);
	return VERDICT_SEND;
}

static enum verdict
reach_end(struct dump *dump)
{
	dump->stage = STAGE_REFILL;
	return dump->kind == EXPORT_D1 || dump->kind == EXPORT_SCHEMA
	    ? VERDICT_DROP
	    : fail(dump, dump->reader->position, "the dump ends without COMMIT; was it cut short?");
}

enum read_result
dump_next(struct dump *dump, struct statement *out)
{
	int64_t due = dump->reader->consumed + SIGN_OF_LIFE_BYTES;
	enum verdict verdict = VERDICT_DROP;

	while (verdict == VERDICT_DROP) {
		enum read_result got;

		if (dump->queue.length > 0 || dump->queue.failed) {
			verdict = dequeue(dump, out);
			continue;
		}
		if (dump->stage == STAGE_REFILL) {
			verdict = refill(dump, out);
			continue;
		}
		if (dump->stage == STAGE_BODY && dump->reader->consumed >= due) {
			*out = (struct statement){ SIGN_OF_LIFE, strlen(SIGN_OF_LIFE),
				dump->reader->position };
			return READ_STATEMENT;
		}
		got = reader_next(dump->reader, out);
		if (got == READ_STATEMENT)
			dump->position = out->position;
		if (got == READ_STATEMENT && dump->stage == STAGE_AFTER && dump->bare &&
		    dump->checks_keys)
			verdict =
			    fail(dump, out->position, "with --atomic, nothing may follow COMMIT");
		else if (got == READ_FAILED || dump->stage == STAGE_AFTER)
			return got;
		else
			verdict = got == READ_STATEMENT ? judge(dump, out) : reach_end(dump);
	}
	return verdict == VERDICT_SEND ? READ_STATEMENT : READ_FAILED;
}
