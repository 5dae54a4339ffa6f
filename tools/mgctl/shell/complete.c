/* What the word before the cursor could be: a command, a file, a table, a column or a keyword. */
#include <glob.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "protocol/text/text.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/shell/state.h"

#define PATIENCE_MS 2000

/* Tables, and the columns of those that the statement mentions, or of all if it mentions none. */
static const char names_sql[] =
    "WITH t AS MATERIALIZED (SELECT name, instr(lower(?2), lower(name)) AS used "
    "  FROM pragma_table_list WHERE type <> 'shadow' AND " USERS_OWN " AND mg_may_read(name)) "
    "SELECT name FROM (SELECT name FROM t WHERE ?3 <> 'columns' UNION "
    "  SELECT c.name FROM t, pragma_table_info(iif(mg_opens(t.name), t.name, '')) c "
    "  WHERE ?3 <> 'tables' AND (t.used OR NOT (SELECT max(used) FROM t)) "
    "    AND mg_may_read(t.name, c.name)) "
    "WHERE instr(lower(name), lower(?1)) = 1 ORDER BY lower(name) LIMIT 1000";

static bool
in_word(char byte)
{
	return byte == '_' || (byte & 0x80) || (byte >= '0' && byte <= '9') ||
	    ((byte | ' ') >= 'a' && (byte | ' ') <= 'z');
}

/* A choice is typed into the line, so one that could act on a terminal is left out. */
static void
offer(struct mg_buffer *choices, const char *text)
{
	MG_AUTO_BUFFER escaped = { 0 };

	mg_text_escape(&escaped, text, strlen(text));
	if (escaped.length == strlen(text))
		mg_buffer_add(choices, text, escaped.length + 1);
}

static void
offer_quoted(struct mg_buffer *choices, const char *name, bool quoted)
{
	char *text = must(sqlite3_mprintf(quoted ? "\"%w\"" : "%s", name));

	offer(choices, text);
	sqlite3_free(text);
}

static void
offer_name(struct mg_buffer *choices, const char *name, bool quoted)
{
	quoted |= (*name >= '0' && *name <= '9') || sqlite3_keyword_check(name, (int)strlen(name));
	for (const char *at = name; *at != '\0'; at++)
		quoted |= !in_word(*at);
	offer_quoted(choices, name, quoted);
}

static struct mgc_value
text_value(const char *text)
{
	return (struct mgc_value){ MGC_TEXT, (uint32_t)strlen(text), .bytes = text };
}

/* Outside the session, so that a failure cannot abort its transaction. */
static void
offer_names(struct shell *shell, const char *word, const char *statement, const char *kind,
    bool quoted, struct mg_buffer *choices)
{
	const struct mgc_value params[] = { text_value(word), text_value(statement),
		text_value(kind) };
	struct mgc_query *query = mgc_query_new(shell->server,
	    &(struct mgc_request){ .statement = { names_sql, .params = params, .param_count = 3 },
		.read_only = true,
		.timeout_ms = PATIENCE_MS });
	const struct mgc_result *result = mgc_query_run(query);

	for (size_t row = 0; result->table_count > 0 && row < result->tables->row_count; row++)
		offer_name(choices, result->tables->values[row].bytes, quoted);
	mgc_query_free(query);
}

static void
offer_keywords(const char *word, struct mg_buffer *choices)
{
	for (int i = 0, length; i < sqlite3_keyword_count(); i++) {
		const char *keyword;

		sqlite3_keyword_name(i, &keyword, &length);
		if ((size_t)length >= strlen(word) &&
		    strncasecmp(keyword, word, strlen(word)) == 0) {
			mg_buffer_add(choices, keyword, (size_t)length);
			mg_buffer_add(choices, "", 1);
		}
	}
}

static size_t
complete_command(const char *before, struct mg_buffer *choices)
{
	for (size_t i = 0; dot_name(i) != NULL; i++)
		if (strncmp(dot_name(i), before, strlen(before)) == 0)
			offer(choices, dot_name(i));
	return 0;
}

static size_t
complete_file(const char *before, struct mg_buffer *choices)
{
	const char *word = strrchr(before, ' ') + 1;
	MG_AUTO_BUFFER pattern = { 0 };
	glob_t found;

	mg_buffer_printf(&pattern, "%s*", word + (*word == '"'));
	if (glob(must(pattern.data), GLOB_MARK | GLOB_TILDE, NULL, &found) == 0)
		for (size_t i = 0; i < found.gl_pathc; i++)
			offer_quoted(
			    choices, found.gl_pathv[i], strchr(found.gl_pathv[i], ' ') != NULL);
	globfree(&found);
	return (size_t)(word - before);
}

static const char *
kind_after(const char *line, size_t start)
{
	static const char *const words[] = { "FROM", "JOIN", "INTO", "UPDATE", "TABLE", "TABLES",
		"SCHEMA", "INDEXES", NULL };
	struct mg_lexer lexer = { line, line + start };
	struct mg_token last = { 0 };

	for (struct mg_token token; (token = mg_lexer_next(&lexer)).kind != MG_TOKEN_END;)
		last = token;
	if (mg_token_in(last, words) || strncmp(line, ".import", strlen(".import")) == 0)
		return "tables";
	return mg_token_is_symbol(last, ".") ? "columns" : "both";
}

static size_t
complete_sql(struct shell *shell, const char *line, const char *before, struct mg_buffer *choices)
{
	size_t start = strlen(before);
	MG_AUTO_BUFFER statement = { 0 };
	const char *kind;
	bool quoted;

	while (start > 0 && in_word(before[start - 1]))
		start--;
	quoted = start > 0 && before[start - 1] == '"' && before[start] != '\0';
	kind = kind_after(line, start - quoted);
	mg_buffer_add(&statement, shell->typed.data, shell->typed.length);
	mg_buffer_puts(&statement, line);
	if (start > strspn(before, SPACE) || shell->typed.length > 0)
		offer_names(shell, before + start, must(statement.data), kind, quoted, choices);
	if (choices->length == 0 && before[start] != '\0' && !quoted && strcmp(kind, "both") == 0)
		offer_keywords(before + start, choices);
	return start - quoted;
}

size_t
shell_complete(void *arg, const char *line, size_t cursor, struct mg_buffer *choices)
{
	struct shell *shell = arg;
	char *before = must(strndup(line, cursor));
	const char *space = strchr(before, ' ');
	bool command = *before == '.' && shell->typed.length == 0;
	size_t start;

	if (command && space == NULL)
		start = complete_command(before, choices);
	else if (command && strchr(space + 1, ' ') == NULL &&
	    (strncmp(before, ".read ", 6) == 0 || strncmp(before, ".import ", 8) == 0))
		start = complete_file(before, choices);
	else
		start = complete_sql(shell, line, before, choices);
	free(before);
	return start;
}
