/* A migration: its first line as a version, and the rest as its text, with markers and
 * placeholders. A refusal names the file and line. Line ends and a byte-order mark change nothing.
 */
#include "protocol/text/lexer.h"
#include "tests/fuzz/fuzz.h"
#include "tools/libmg/migrate/source/script.h"
#include "tools/libmg/migrate/source/version.h"

#define NAME "m.sql"

/* goose's placeholders also come from the environment, which this leaves empty. */
static bool
parse(struct migration_set *set, const char *version, struct mg_buffer *text)
{
	static const char *const placeholders[] = { "a=1", "name=two words" };
	const struct mgc_migrate_options options = { .placeholders = placeholders,
		.placeholder_count = 2 };
	struct mg_error error;
	struct migration *migration = set_add(set, version, NAME, &error);
	bool ok;

	REQUIRE(migration != NULL && clearenv() == 0);
	migration->placeholders = true;
	ok = script_parse(set, migration, text, PART_UP, &options, &error);
	REQUIRE(ok || strncmp(error.message, NAME ":", strlen(NAME ":")) == 0);
	mg_buffer_free(text);
	return ok;
}

/* Each step is one statement, since the server counts them for the receipt. */
static void
check_statements(const struct migration *migration, bool substituted)
{
	int line = 1;

	for (size_t i = 0; i < migration->count; i++) {
		const struct statement *statement = &migration->statements[i];
		const char *sql = json_string_value(statement->sql);
		struct mg_lexer lexer;

		REQUIRE(statement->line >= line && statement->timeout_ms >= 0);
		line = statement->line;
		if (sql == NULL || substituted)
			continue;
		lexer = (struct mg_lexer){ sql, sql + json_string_length(statement->sql) };
		REQUIRE(mg_lexer_seek_statement(&lexer) && lexer.next == sql);
		mg_lexer_skip_statement(&lexer);
		REQUIRE(!mg_lexer_seek_statement(&lexer));
	}
}

static void
check_text(const char *version, const char *text, size_t size)
{
	struct migration_set plain = { 0 }, windows = { 0 };
	struct mg_buffer copy = { 0 };
	bool ok;

	mg_buffer_add(&copy, text, size);
	if ((ok = parse(&plain, version, &copy)))
		check_statements(plain.all, memchr(text, '$', size) != NULL);
	if (memchr(text, '\r', size) == NULL && *text != '\xef') {
		mg_buffer_puts(&copy, "\xef\xbb\xbf");
		for (size_t i = 0; i < size; i++) {
			mg_buffer_puts(&copy, text[i] == '\n' ? "\r" : "");
			mg_buffer_add(&copy, text + i, 1);
		}
		REQUIRE(parse(&windows, version, &copy) == ok);
		REQUIRE(!ok || mg_id_equal(&plain.all->checksum, &windows.all->checksum));
	}
	set_free(&plain);
	set_free(&windows);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = fuzz_text(data, size), version[VERSION_SIZE], again[VERSION_SIZE];
	size_t skipped = strcspn(text, "\n");
	bool versioned = version_parse(text, "._", version) > 0;

	if (versioned) {
		REQUIRE(version_parse(version, ".", again) == strlen(version));
		REQUIRE(strcmp(version, again) == 0 && version_compare(version, again) == 0);
		REQUIRE(version_compare(version, "0") >= 0);
	}
	version_of_diesel(text, again);
	check_text(versioned ? version : NULL, text + skipped, size - skipped);
	free(text);
	return 0;
}
