#include "tools/mgctl/sql/dump.h"

#include <stdlib.h>
#include <string.h>

#include "protocol/count.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/sql/literal.h"
#include "tools/mgctl/sql/shadow.h"

#define PREAMBLE "PRAGMA foreign_keys=OFF; BEGIN TRANSACTION;"
/* While a long run of shadow rows is put aside, the server must not take the transaction for
 * abandoned. In a transaction this statement does nothing. */
#define SIGN_OF_LIFE "PRAGMA foreign_keys=OFF;"
#define SIGN_OF_LIFE_BYTES (1 << 20)
#define RESERVED_PREFIX "_mg_"
#define LITESTREAM_PREFIX "_litestream_"
#define FAILED_DUMP_MARK " -- due to errors"

enum stage {
	STAGE_PREAMBLE,
	STAGE_BODY,
	STAGE_REFILL, /* of the virtual tables */
	STAGE_AFTER
};

enum verdict {
	VERDICT_SEND,
	VERDICT_DROP,
	VERDICT_FAIL
};

struct dump {
	struct reader *reader;
	bool bare;
	bool counts; /* a table has AUTOINCREMENT, so there is a sqlite_sequence */
	enum stage stage;
	struct mg_position commit;
	struct shadows shadows;
	struct mg_buffer name, rewritten;
};

/* Moves past the tokens of the pattern, if they come next. */
static bool
take(struct mg_lexer *lexer, const char *pattern)
{
	struct mg_lexer ahead = *lexer, wanted = { pattern, pattern + strlen(pattern) };

	for (struct mg_token want; (want = mg_lexer_next(&wanted)).kind != MG_TOKEN_END;) {
		struct mg_token token = mg_lexer_next(&ahead);

		if (token.length != want.length ||
		    strncasecmp(token.text, want.text, want.length) != 0)
			return false;
	}
	*lexer = ahead;
	return true;
}

bool
dump_starts(struct mg_lexer lexer)
{
	return take(&lexer, PREAMBLE);
}

struct dump *
dump_open(struct reader *reader, bool bare)
{
	struct dump *dump = must(calloc(1, sizeof *dump));

	*dump = (struct dump){ .reader = reader, .bare = bare };
	return dump;
}

void
dump_close(struct dump *dump)
{
	if (dump == NULL)
		return;
	shadows_close(&dump->shadows);
	mg_buffer_free(&dump->name);
	mg_buffer_free(&dump->rewritten);
	free(dump);
}

static bool
holds(struct mg_lexer lexer, const char *pattern)
{
	while (!take(&lexer, pattern))
		if (mg_lexer_next(&lexer).kind == MG_TOKEN_END)
			return false;
	return true;
}

static const char *
take_name(struct dump *dump, struct mg_lexer *lexer)
{
	dump->name.length = 0;
	literal_unquote(&dump->name, mg_lexer_next(lexer));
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
divert(struct dump *dump, const struct statement *statement, const char *new_table)
{
	if (shadows_run(&dump->shadows, statement->text, statement->length, new_table))
		return VERDICT_DROP;
	return fail(dump, statement->position, shadows_problem(&dump->shadows));
}

static enum verdict
respell_values(struct dump *dump, struct statement *statement)
{
	struct mg_lexer insert = { statement->text, statement->text + statement->length };

	return literal_respell(&dump->rewritten, insert) ? use_rewritten(dump, statement)
							 : VERDICT_SEND;
}

static bool
contentless(const struct mg_buffer *definition)
{
	static const char *const spellings[] = { "content=''", "content=\"\"", "content=[]",
		"content=``", "content=,", "content=)" };
	struct mg_lexer lexer = { definition->data, definition->data + definition->length };

	for (size_t i = 0; i < MG_COUNT(spellings); i++)
		if (holds(lexer, spellings[i]))
			return true;
	return false;
}

/* The last string of the schema's new row is the table's definition. */
static enum verdict
create_virtual_table(struct dump *dump, struct statement *statement, struct mg_lexer values)
{
	struct mg_token definition = { .text = "" };

	for (struct mg_token token; (token = mg_lexer_next(&values)).kind != MG_TOKEN_END;)
		if (token.kind == MG_TOKEN_STRING)
			definition = token;
	dump->rewritten.length = 0;
	literal_unquote(&dump->rewritten, definition);
	if (mg_buffer_puts(&dump->rewritten, ";") && contentless(&dump->rewritten))
		return fail(dump, statement->position,
		    "a contentless full-text table cannot be rebuilt from a dump; load the "
		    "database file with mgctl tenant import");
	if (divert(dump, statement, NULL) == VERDICT_FAIL)
		return VERDICT_FAIL;
	return use_rewritten(dump, statement);
}

static enum verdict
judge_insert(struct dump *dump, struct statement *statement, struct mg_lexer rest)
{
	const char *name = take_name(dump, &rest);

	/* Only some builds of SQLite keep these samples for the planner. */
	if (reserved(name) || strcmp(name, "sqlite_stat3") == 0 ||
	    strcmp(name, "sqlite_stat4") == 0)
		return VERDICT_DROP;
	if ((strcmp(name, "sqlite_schema") == 0 || strcmp(name, "sqlite_master") == 0) &&
	    take(&rest, "(type,name,tbl_name,rootpage,sql)VALUES('table',"))
		return create_virtual_table(dump, statement, rest);
	if (respell_values(dump, statement) == VERDICT_FAIL)
		return VERDICT_FAIL;
	return shadows_has(&dump->shadows, name) ? divert(dump, statement, NULL) : VERDICT_SEND;
}

static enum verdict
judge_table(struct dump *dump, struct statement *statement, struct mg_lexer rest)
{
	bool guarded = take(&rest, "IF NOT EXISTS");
	const char *name = take_name(dump, &rest);

	if (reserved(name) || strcmp(name, "sqlite_sequence") == 0)
		return VERDICT_DROP;
	if (guarded && shadow_recognize(name, rest.next))
		return divert(dump, statement, name);
	dump->counts = dump->counts || holds(rest, "AUTOINCREMENT");
	return VERDICT_SEND;
}

static enum verdict
judge(struct dump *dump, struct statement *statement)
{
	struct mg_lexer rest = { statement->text, statement->text + statement->length };

	if (dump->stage == STAGE_PREAMBLE && take(&rest, "BEGIN")) {
		dump->stage = STAGE_BODY;
		return dump->bare ? VERDICT_DROP : VERDICT_SEND;
	}
	if (take(&rest, "INSERT INTO"))
		return judge_insert(dump, statement, rest);
	if (take(&rest, "CREATE TABLE"))
		return judge_table(dump, statement, rest);
	if (take(&rest, "CREATE INDEX") || take(&rest, "CREATE UNIQUE INDEX"))
		return reserved(take_name(dump, &rest)) ? VERDICT_DROP : VERDICT_SEND;
	if (take(&rest, "PRAGMA writable_schema=") ||
	    (!dump->counts && take(&rest, "DELETE FROM sqlite_sequence;")))
		return VERDICT_DROP;
	if (take(&rest, "COMMIT") || take(&rest, "END")) {
		dump->stage = STAGE_REFILL;
		dump->commit = statement->position;
		return VERDICT_DROP;
	}
	if (!take(&rest, "ROLLBACK;"))
		return VERDICT_SEND;
	if (strncmp(rest.end, FAILED_DUMP_MARK, strlen(FAILED_DUMP_MARK)) == 0)
		return fail(
		    dump, statement->position, "sqlite3 met errors while it made this dump");
	dump->stage = STAGE_AFTER;
	return VERDICT_SEND;
}

static enum verdict
refill(struct dump *dump, struct statement *out)
{
	const char *sql;

	if (!shadows_next(&dump->shadows, &sql))
		return fail(dump, dump->commit, shadows_problem(&dump->shadows));
	if (sql == NULL) {
		dump->stage = STAGE_AFTER;
		if (dump->bare)
			return VERDICT_DROP;
		sql = "COMMIT;";
	}
	*out = (struct statement){ sql, strlen(sql), dump->commit };
	return respell_values(dump, out);
}

enum read_result
dump_next(struct dump *dump, struct statement *out)
{
	int64_t due = dump->reader->consumed + SIGN_OF_LIFE_BYTES;
	enum verdict verdict = VERDICT_DROP;

	while (verdict == VERDICT_DROP) {
		enum read_result got;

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
		if (got == READ_FAILED || dump->stage == STAGE_AFTER)
			return got;
		verdict = got == READ_STATEMENT
		    ? judge(dump, out)
		    : fail(dump, dump->reader->position,
			  "the dump ends without COMMIT; was it cut short?");
	}
	return verdict == VERDICT_SEND ? READ_STATEMENT : READ_FAILED;
}
