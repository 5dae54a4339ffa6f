/* The shell's commands, which start with a dot. */
#include <string.h>

#include "protocol/text/suggest.h"
#include "tools/mgctl/frame/command.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/shell/state.h"

#define OBJECTS "(SELECT * FROM sqlite_schema UNION ALL SELECT * FROM sqlite_temp_schema)"
#define SHOWN_OBJECTS \
	" FROM " OBJECTS " WHERE " USERS_OWN " AND (?1 = '' OR tbl_name = ?1 COLLATE NOCASE)"
#define MOST_DEPTH 100

enum plan_column {
	PLAN_ID,
	PLAN_PARENT,
	PLAN_TEXT = 3,
	PLAN_COLUMNS
};

const struct mgc_table *
dot_ask(struct shell *shell, const char *sql, const char *text)
{
	struct mgc_value value = { MGC_TEXT, text != NULL ? (uint32_t)strlen(text) : 0,
		.bytes = text };
	struct runner *runner = shell->runner;
	enum format format = runner->output.format;
	bool ok;

	runner->output.format = FORMAT_TABLE;
	runner->request.statement =
	    (struct mgc_statement){ .params = &value, .param_count = text != NULL };
	ok = shell_send(shell, &(struct script){ .text = sql, .length = strlen(sql) });
	runner->request.statement = (struct mgc_statement){ 0 };
	runner->output.format = format;
	return ok ? runner->result->tables : NULL;
}

bool
dot_word(const char **rest, struct mg_buffer *out)
{
	const char *start = *rest + strspn(*rest, SPACE);
	struct mg_lexer lexer = { start, start + strlen(start) };

	out->length = 0;
	if (*start == '"' || *start == '\'') {
		mg_token_unquote(out, mg_lexer_raw(&lexer));
		*rest = lexer.next;
	} else {
		*rest = start + strcspn(start, SPACE);
		mg_buffer_add(out, start, (size_t)(*rest - start));
	}
	must(out->failed ? NULL : out);
	return *start != '\0';
}

/* The rows about the table that the arguments name, or about all. */
static const struct mgc_table *
ask_schema(struct shell *shell, const char *sql, const char *arguments)
{
	struct mg_lexer lexer = { arguments, arguments + strlen(arguments) };
	struct mg_token token = mg_lexer_raw(&lexer);
	MG_AUTO_BUFFER name = { 0 };
	const struct mgc_table *rows;

	if (lexer.next == lexer.end)
		mg_token_unquote(&name, token);
	else
		mg_buffer_puts(&name, arguments);
	rows = dot_ask(shell, sql, must(name.data));
	if (rows == NULL || rows->row_count > 0 || name.length == 0)
		return rows;
	report_note("there is no table or view named \"%s\"", name.data);
	return NULL;
}

static bool
show_rows(struct shell *shell, const struct mgc_table *rows)
{
	return rows != NULL &&
	    output_result(&(struct output){ .format = FORMAT_TABLE }, shell->runner->result);
}

static bool
dot_tables(struct shell *shell, const char *arguments)
{
	return show_rows(shell,
	    ask_schema(shell,
		"SELECT name, type" SHOWN_OBJECTS " AND type IN ('table', 'view') ORDER BY name",
		arguments));
}

/* A table that is named but has no index gives one row, so that it is told from a missing one. */
static bool
dot_indexes(struct shell *shell, const char *arguments)
{
	return show_rows(shell,
	    ask_schema(shell,
		"SELECT t.name AS \"table\", coalesce(i.name, '(none)') AS \"index\", "
		"  (SELECT group_concat(coalesce(name, '(expression)'), ', ' ORDER BY seqno) "
		"   FROM pragma_index_info(i.name)) AS columns, "
		"  concat_ws(', ', iif(i.\"unique\", 'unique', NULL), iif(i.partial, 'partial', NULL)) "
		"    AS kind "
		"FROM (SELECT name" SHOWN_OBJECTS " AND type IN ('table', 'view')) t "
		"LEFT JOIN pragma_index_list(t.name) i WHERE i.name NOT NULL OR ?1 <> '' ORDER BY 1, 2",
		arguments));
}

void
print_sql(const char *sql)
{
	struct mg_lexer lexer = { sql, sql + strlen(sql) };
	const char *line = sql;

	for (struct mg_token token; (token = mg_lexer_raw(&lexer)).kind != MG_TOKEN_END;)
		for (const char *at = token.text; token.kind == MG_TOKEN_SPACE && at < lexer.next;
		     at++)
			if (*at == '\n') {
				print_line("%.*s", (int)(at - line), line);
				line = at + 1;
			}
	if (*line != '\0')
		print_line("%s", line);
}

static bool
dot_schema(struct shell *shell, const char *arguments)
{
	const struct mgc_table *rows = ask_schema(shell,
	    "SELECT replace(replace(sql, char(9), '    '), char(13, 10), char(10)) || ';'" SHOWN_OBJECTS
	    " AND sql NOT NULL ORDER BY tbl_name, type <> 'table', name",
	    arguments);

	for (size_t row = 0; rows != NULL && row < rows->row_count; row++)
		print_sql(rows->values[row].bytes);
	return rows != NULL;
}

static size_t
count_statements(const char *sql)
{
	struct mg_lexer lexer = { sql, sql + strlen(sql) };
	size_t count = 0;

	for (; mg_lexer_seek_statement(&lexer); count++)
		mg_lexer_skip_statement(&lexer);
	return count;
}

/* The server wants a value for each parameter, so all become one. Returns whether there was any. */
static bool
merge_parameters(struct mg_buffer *out, const char *sql)
{
	struct mg_lexer lexer = { sql, sql + strlen(sql) };
	bool any = false;

	for (struct mg_token token; (token = mg_lexer_raw(&lexer)).kind != MG_TOKEN_END;) {
		any |= token.kind == MG_TOKEN_PARAMETER;
		if (token.kind == MG_TOKEN_PARAMETER)
			mg_buffer_puts(out, "?1");
		else
			mg_buffer_add(out, token.text, token.length);
	}
	return any;
}

static bool
dot_plan(struct shell *shell, const char *arguments)
{
	MG_AUTO_BUFFER sql = { 0 };
	const struct mgc_table *rows;
	int64_t parents[MOST_DEPTH];
	const char *value;
	int depth = 0;

	if (count_statements(arguments) != 1) {
		report_note(".plan takes one statement, on the same line");
		return false;
	}
	mg_buffer_puts(&sql, "EXPLAIN QUERY PLAN ");
	value = merge_parameters(&sql, arguments) ? "" : NULL;
	rows = dot_ask(shell, must(sql.failed ? NULL : sql.data), value);
	for (size_t i = 0;
	     rows != NULL && rows->column_count == PLAN_COLUMNS && i < rows->row_count; i++) {
		const struct mgc_value *row = rows->values + i * PLAN_COLUMNS;

		while (depth > 0 && parents[depth - 1] != row[PLAN_PARENT].integer)
			depth--;
		print_line("%*s%s", 2 * depth, "",
		    row[PLAN_TEXT].type == MGC_TEXT ? row[PLAN_TEXT].bytes : "");
		if (depth < MOST_DEPTH)
			parents[depth++] = row[PLAN_ID].integer;
	}
	return rows != NULL;
}

static bool
dot_format(struct shell *shell, const char *arguments)
{
	int64_t position;

	if (!choice_parse(FORMAT_NAMES, arguments, &position) || position == FORMAT_ARROW) {
		report_note(".format takes table, json or csv");
		return false;
	}
	shell->runner->output.format = (enum format)position;
	return true;
}

static bool
dot_timer(struct shell *shell, const char *arguments)
{
	int64_t position;

	if (!choice_parse("off|on", arguments, &position)) {
		report_note(".timer takes on or off");
		return false;
	}
	shell->timed = position;
	return true;
}

static bool
dot_quit(struct shell *shell, const char *arguments)
{
	(void)arguments;
	shell->quitting = true;
	return true;
}

static bool dot_help(struct shell *, const char *);

static const struct dot_command {
	const char *name, *arguments, *help;
	bool (*run)(struct shell *, const char *arguments);
} commands[] = {
	{ ".tables", "", "List the tables and views", dot_tables },
	{ ".schema", "[TABLE]", "Show how they were created", dot_schema },
	{ ".indexes", "[TABLE]", "List the indexes", dot_indexes },
	{ ".plan", "SQL", "Show how a statement would run", dot_plan },
	{ ".read", "FILE", "Run the SQL in a file", dot_read },
	{ ".import", "FILE TABLE", "Add the rows of a CSV file, making the table if needed",
	    dot_import },
	{ ".dump", "[> FILE]", "Write the whole database as SQL", dot_dump },
	{ ".format", "table|json|csv", "Choose how rows are shown", dot_format },
	{ ".timer", "on|off", "Show how long each statement takes", dot_timer },
	{ ".help", "", "Show this", dot_help },
	{ ".quit", "", "Leave, rolling back any open transaction", dot_quit },
	{ ".exit", "", "The same, as is Ctrl-D", dot_quit },
	{ 0 },
};

const char *
dot_name(size_t index)
{
	return commands[index].name;
}

static bool
dot_help(struct shell *shell, const char *arguments)
{
	(void)shell;
	(void)arguments;
	for (const struct dot_command *c = commands; c->name != NULL; c++)
		printf("%-9s%-16s%s\n", c->name, c->arguments, c->help);
	puts(
	    "\nA statement runs once it ends with a semicolon. Ctrl-C cancels it, or drops what was\n"
	    "typed. Tab completes a name. The prompt has * in a transaction, and ! in one that can\n"
	    "only be rolled back.");
	return true;
}

/* People end a command with a semicolon out of habit, but one may also be an option's value. */
static void
trim_end(char *text)
{
	static const char option[] = "--separator ;";
	const char *value = strstr(text, option);
	const char *kept = value != NULL ? value + strlen(option) : text;

	for (char *end = text + strlen(text); end > kept && strchr(SPACE ";", end[-1]) != NULL;
	     end--)
		end[-1] = '\0';
}

bool
dot_run(struct shell *shell, char *line)
{
	char *rest;
	const char *name = strtok_r(line, SPACE ";", &rest);
	struct mg_suggestion near = { .typed = name };

	rest += strspn(rest, SPACE);
	trim_end(rest);
	for (const struct dot_command *c = commands; c->name != NULL; c++) {
		if (strcmp(name, c->name) == 0)
			return c->run(shell, rest);
		mg_suggest(&near, c->name);
	}
	report_note("unknown command %s; try %s", name, near.best != NULL ? near.best : ".help");
	return false;
}
