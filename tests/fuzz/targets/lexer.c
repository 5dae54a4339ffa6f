/* The SQL lexer, with SQLite's own parser as the judge; fingerprints; timeout lines; and the
 * escaping of text for logs and terminals. */
#include "protocol/text/lexer.h"

#include <math.h>
#include <sqlite3.h>

#include "protocol/text/fingerprint.h"
#include "protocol/text/text.h"
#include "supervisor/front/json/script.h"
#include "tests/fuzz/fuzz.h"

/* Some pragmas act while they are being prepared. */
static int
ignore_pragmas(void *arg, int action, const char *a, const char *b, const char *c, const char *d)
{
	(void)arg, (void)a, (void)b, (void)c, (void)d;
	return action == SQLITE_PRAGMA ? SQLITE_IGNORE : SQLITE_OK;
}

/* Statements are prepared, and never run. */
static void
check_against_sqlite(const char *sql)
{
	static sqlite3 *db;
	struct mg_lexer lexer = { sql, strchr(sql, '\0') };
	sqlite3_stmt *statement;
	const char *tail;

	if (db == NULL) {
		REQUIRE(sqlite3_open(":memory:", &db) == SQLITE_OK);
		REQUIRE(sqlite3_exec(db, "CREATE TABLE t(a, b)", NULL, NULL, NULL) == SQLITE_OK);
		sqlite3_set_authorizer(db, ignore_pragmas, NULL);
	}
	while (sqlite3_prepare_v2(db, lexer.next, -1, &statement, &tail) == SQLITE_OK) {
		sqlite3_finalize(statement);
		REQUIRE(mg_lexer_seek_statement(&lexer) == (statement != NULL));
		if (statement == NULL)
			break;
		mg_lexer_skip_statement(&lexer);
		REQUIRE(lexer.next == tail);
	}
}

/* Tokens cover the text, and other spacing and comments leave the fingerprint alone. */
static void
check_tokens(const char *text, size_t size)
{
	struct mg_lexer lexer = { text, text + size };
	struct mg_buffer respaced = { 0 };
	const char *expected = text;
	struct mg_token token;

	mg_buffer_puts(&respaced, "/**/");
	while ((token = mg_lexer_raw(&lexer)).kind != MG_TOKEN_END) {
		REQUIRE(token.text == expected && token.length > 0);
		expected += token.length;
		REQUIRE(!token.unclosed || expected == lexer.end);
		if (token.kind == MG_TOKEN_SPACE || token.kind == MG_TOKEN_COMMENT)
			mg_buffer_puts(&respaced, "\n/* ; */");
		else
			mg_buffer_add(&respaced, token.text, token.length);
	}
	REQUIRE(expected == lexer.end);
	REQUIRE(mg_fingerprint(0, text, size) == mg_fingerprint(0, respaced.data, respaced.length));
	mg_buffer_free(&respaced);
}

/* Taking a timeout only blanks, so positions in the SQL stay true. */
static void
check_timeout(const char *original)
{
	size_t length = strlen(original);
	char *sql = fuzz_text(original, length);
	double timeout_ms = INFINITY;
	struct mg_error error;

	if (script_take_timeout(sql, length, &timeout_ms, &error)) {
		REQUIRE(
		    timeout_ms >= 1 && (isinf(timeout_ms) != 0) == (strcmp(sql, original) == 0));
		for (size_t i = 0; i < length; i++)
			REQUIRE(sql[i] == original[i] || (sql[i] == ' ' && original[i] != '\n'));
	}
	free(sql);
}

static void
check_escaping(const char *text, size_t size)
{
	struct mg_buffer escaped = { 0 }, repaired = { 0 };

	mg_text_escape(&escaped, text, size);
	for (size_t i = 0; i < escaped.length; i++)
		REQUIRE((unsigned char)escaped.data[i] >= ' ' && escaped.data[i] != '\x7f');
	mg_text_repair(&repaired, text, size);
	REQUIRE(mg_utf8_valid(escaped.data, escaped.length));
	REQUIRE(mg_utf8_valid(repaired.data, repaired.length));
	REQUIRE((repaired.length == size) == mg_utf8_valid(text, size));
	mg_buffer_free(&escaped);
	mg_buffer_free(&repaired);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *sql = fuzz_text(data, size);

	check_tokens((const char *)data, size);
	check_escaping((const char *)data, size);
	check_against_sqlite(sql);
	check_timeout(sql);
	free(sql);
	return 0;
}
