#include "tools/mgctl/sql/shell.h"

#include <string.h>

#include "protocol/api/error.h"
#include "protocol/system/datadir.h"
#include "protocol/text/suggest.h"
#include "tools/mgctl/frame/outcome.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/terminal.h"
#include "tools/mgctl/sql/editor.h"

#define SPACE " \t\r\n"
#define PROMPT_SIZE 80
#define SHOWN_OBJECTS \
	" FROM (SELECT * FROM sqlite_schema UNION ALL SELECT * FROM sqlite_temp_schema)" \
	" WHERE name NOT GLOB '_mg_*' AND name NOT GLOB '_litestream_*'" \
	" AND name NOT GLOB 'sqlite_*'" \
	" AND (?1 = '' OR tbl_name = ?1 COLLATE NOCASE)"

/* What is known of the lines typed so far. Each line is read once as it comes, or pasting a long
 * statement would take quadratic time. */
struct typing {
	char opener[sizeof "/*"]; /* of the quote or comment that they end in, if they do */
	bool unfinished; /* their last token is no semicolon */
	bool in_trigger; /* no semicolon can end the statement before "; END" comes */
};

struct shell {
	struct runner *runner; /* its db is the session, or NULL between a lost one and the next */
	struct mgc_db *server;
	const char *tenant;
	struct editor editor;
	struct mg_buffer typed; /* lines that do not yet end a statement */
	struct typing typing;
	/* A transaction went with its session. What was meant for it must not commit by itself. */
	bool awaiting_rollback;
	bool timed, quitting;
};

static bool
in_transaction(const struct shell *shell)
{
	return shell->runner->db != NULL &&
	    mgc_transaction_state(shell->runner->db) != MGC_TRANSACTION_NONE;
}

static bool
connect_session(struct shell *shell)
{
	struct mgc_outcome outcome;

	if (shell->runner->db == NULL &&
	    (shell->runner->db = mgc_session(shell->server, &outcome)) == NULL)
		outcome_report(&outcome);
	return shell->runner->db != NULL;
}

static bool
session_lost(const struct runner *runner)
{
	const struct mgc_outcome *outcome = &runner->result->outcome;

	return (outcome->kind == MGC_REFUSED && !runner_too_large(runner)) ||
	    outcome->kind == MGC_TRANSPORT ||
	    strcmp(outcome->code, mg_codes[MG_SESSION_LOST].name) == 0;
}

static void
drop_session(struct shell *shell, bool had_transaction)
{
	mgc_free(shell->runner->db);
	shell->runner->db = NULL;
	shell->awaiting_rollback |= had_transaction;
	report_note("the session is gone, and its temporary tables; %s",
	    had_transaction ? "its transaction was rolled back, so type ROLLBACK to go on"
			    : "the next statement starts a new one");
}

/* Says why it failed, if it did. */
static bool
send_sql(struct shell *shell, const char *text, size_t length)
{
	struct script script = { .text = text, .length = length };
	bool had_transaction = in_transaction(shell);
	const struct mgc_outcome *outcome;
	struct mg_buffer words = { 0 };

	if (!script_check(&script) || !connect_session(shell))
		return false;
	if (runner_send(shell->runner, &script))
		return true;
	outcome = &shell->runner->result->outcome;
	failure_report(&script, outcome);
	if (outcome->receipt.committed != MGC_COMMITTED_NO) {
		receipt_describe(&words, &outcome->receipt);
		report_note("query %s: %s", outcome->receipt.query_id, (char *)must(words.data));
		mg_buffer_free(&words);
	}
	if (session_lost(shell->runner))
		drop_session(
		    shell, had_transaction && outcome->receipt.committed == MGC_COMMITTED_NO);
	return false;
}

static bool
acknowledge_rollback(struct shell *shell, struct mg_lexer lexer)
{
	struct mg_token token = mg_lexer_next(&lexer);

	if (mg_token_is(token, "ROLLBACK")) {
		token = mg_lexer_next(&lexer);
		if (mg_token_is(token, "TRANSACTION"))
			token = mg_lexer_next(&lexer);
		shell->awaiting_rollback = token.kind != MG_TOKEN_SEMICOLON;
	}
	if (shell->awaiting_rollback)
		report_note("the transaction was lost with its session; type ROLLBACK to go on");
	return !shell->awaiting_rollback;
}

static bool
run_statement(struct shell *shell, const char *text, const char *end)
{
	int64_t started_ns = mg_now_ns(), elapsed_ns;
	bool interrupted;

	if (shell->awaiting_rollback)
		return acknowledge_rollback(shell, (struct mg_lexer){ text, end });
	if (!send_sql(shell, text, (size_t)(end - text)))
		return false;
	elapsed_ns = mg_now_ns() - started_ns;
	interrupted = interrupt_requested();
	interrupt_catch();
	output_result(&shell->runner->output, shell->runner->result);
	if (shell->timed)
		printf("Time: %.3f ms\n", (double)elapsed_ns / MG_NS_PER_MS);
	return !interrupted && !interrupt_requested();
}

static bool
query_schema(struct shell *shell, const char *sql, const char *table)
{
	struct mgc_value name = { MGC_TEXT, (uint32_t)strlen(table), .bytes = table };
	struct runner *runner = shell->runner;
	enum format format = runner->output.format;
	bool ok;

	runner->output.format = FORMAT_TABLE;
	runner->request.statement = (struct mgc_statement){ .params = &name, .param_count = 1 };
	ok = send_sql(shell, sql, strlen(sql));
	runner->request.statement = (struct mgc_statement){ 0 };
	runner->output.format = format;
	if (!ok || runner->result->tables->row_count > 0 || *table == '\0')
		return ok;
	report_note("there is no table or view named \"%s\"", table);
	return false;
}

static void
dot_tables(struct shell *shell, const char *argument)
{
	if (query_schema(shell,
		"SELECT name, type" SHOWN_OBJECTS " AND type IN ('table', 'view') ORDER BY name",
		argument))
		output_result(&(struct output){ .format = FORMAT_TABLE }, shell->runner->result);
}

/* Only a line break between tokens ends a line: one in a name, a string or a comment is escaped. */
static void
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
	print_line("%s", line);
}

static void
dot_schema(struct shell *shell, const char *argument)
{
	const struct mgc_table *table;

	if (!query_schema(shell,
		"SELECT replace(replace(sql, char(9), '    '), char(13, 10), char(10)) || ';'" SHOWN_OBJECTS
		" AND sql NOT NULL ORDER BY tbl_name, type <> 'table', name",
		argument))
		return;
	table = shell->runner->result->tables;
	for (size_t row = 0; row < table->row_count; row++)
		print_sql(table->values[row].bytes);
}

static void
dot_format(struct shell *shell, const char *argument)
{
	int64_t position;

	if (choice_parse(FORMAT_NAMES, argument, &position) && position != FORMAT_ARROW)
		shell->runner->output.format = (enum format)position;
	else
		report_note(".format takes table, json or csv");
}

static void
dot_timer(struct shell *shell, const char *argument)
{
	int64_t position;

	if (choice_parse("off|on", argument, &position))
		shell->timed = position;
	else
		report_note(".timer takes on or off");
}

static void
dot_quit(struct shell *shell, const char *argument)
{
	(void)argument;
	shell->quitting = true;
}

static void dot_help(struct shell *, const char *);

static const struct dot_command {
	const char *name, *argument, *help;
	void (*run)(struct shell *, const char *argument);
} dot_commands[] = {
	{ ".tables", "", "List the tables and views", dot_tables },
	{ ".schema", "[TABLE]", "Show how they were created", dot_schema },
	{ ".format", "table|json|csv", "Choose how rows are shown", dot_format },
	{ ".timer", "on|off", "Show how long each statement takes", dot_timer },
	{ ".help", "", "Show this", dot_help },
	{ ".quit", "", "Leave, rolling back any open transaction", dot_quit },
	{ ".exit", "", "The same, as is Ctrl-D", dot_quit },
	{ 0 },
};

static void
dot_help(struct shell *shell, const char *argument)
{
	(void)shell;
	(void)argument;
	for (const struct dot_command *c = dot_commands; c->name != NULL; c++)
		printf("%-8s%-16s%s\n", c->name, c->argument, c->help);
	puts(
	    "\nA statement runs once it ends with a semicolon. Ctrl-C cancels it, or drops what was\n"
	    "typed. The prompt has * in a transaction, and ! in one that can only be rolled back.");
}

/* All that follows the command, without its quotes if it is one quoted name. */
static void
take_argument(struct mg_buffer *out, const char *rest)
{
	const char *start = rest + strspn(rest, SPACE), *end = start + strlen(start);
	struct mg_lexer lexer;
	struct mg_token token;

	while (end > start && strchr(SPACE ";", end[-1]) != NULL)
		end--;
	lexer = (struct mg_lexer){ start, end };
	token = mg_lexer_raw(&lexer);
	if (lexer.next == end)
		mg_token_unquote(out, token);
	else
		mg_buffer_add(out, start, (size_t)(end - start));
	must(out->failed ? NULL : out->data);
}

static void
run_dot_command(struct shell *shell, char *line)
{
	char *rest;
	const char *name = strtok_r(line, SPACE ";", &rest);
	struct mg_suggestion near = { .typed = name };
	struct mg_buffer argument = { 0 };

	for (const struct dot_command *c = dot_commands; c->name != NULL; c++) {
		if (strcmp(name, c->name) == 0) {
			take_argument(&argument, rest);
			c->run(shell, argument.data);
			mg_buffer_free(&argument);
			return;
		}
		mg_suggest(&near, c->name);
	}
	report_note("unknown command %s; try %s", name, near.best != NULL ? near.best : ".help");
}

static void
drop_typed(struct shell *shell)
{
	shell->typed.length = 0;
	shell->typing = (struct typing){ 0 };
}

static void
scan_line(struct typing *typing, const char *line)
{
	MG_AUTO_BUFFER text = { 0 };
	struct mg_lexer lexer;

	mg_buffer_printf(&text, "%s%s", typing->opener, line);
	lexer = (struct mg_lexer){ must(text.data), text.data + text.length };
	*typing->opener = '\0';
	for (struct mg_token token; (token = mg_lexer_raw(&lexer)).kind != MG_TOKEN_END;) {
		if (token.unclosed)
			snprintf(typing->opener, sizeof typing->opener, "%.*s",
			    token.kind == MG_TOKEN_COMMENT ? 2 : 1,
			    token.text + (token.kind == MG_TOKEN_BLOB));
		if (token.kind == MG_TOKEN_SPACE || token.kind == MG_TOKEN_COMMENT)
			continue;
		if (!typing->unfinished && mg_token_is(token, "END"))
			typing->in_trigger = false;
		typing->unfinished = token.kind != MG_TOKEN_SEMICOLON;
	}
}

/* Whether the text ends with a whole statement, now that it has this line. */
static bool
ends_statement(struct typing *typing, const char *line, struct mg_lexer text)
{
	scan_line(typing, line);
	if (*typing->opener != '\0' || typing->unfinished)
		return false;
	while (!typing->in_trigger && mg_lexer_seek_statement(&text))
		typing->in_trigger = !mg_lexer_skip_statement(&text);
	return !typing->in_trigger;
}

/* Runs what was typed, if it is whole. The first failure stops the rest. */
static void
run_typed(struct shell *shell, const char *line)
{
	char *text = shell->typed.data + strspn(shell->typed.data, SPACE);
	struct mg_lexer lexer = { text, shell->typed.data + shell->typed.length };
	bool for_server = strncmp(text, "::", 2) == 0;

	if (*text != '.' && !for_server && !ends_statement(&shell->typing, line, lexer))
		return;
	if (*text != '\0')
		editor_remember(&shell->editor, text);
	if (*text == '.') {
		run_dot_command(shell, text);
	} else if (for_server) {
		run_statement(shell, text, text + strcspn(text, ";\n"));
	} else {
		for (bool ok = true; ok && mg_lexer_seek_statement(&lexer);) {
			const char *start = lexer.next;

			mg_lexer_skip_statement(&lexer);
			ok = run_statement(shell, start, lexer.next);
		}
	}
	drop_typed(shell);
}

static const char *
read_line(struct shell *shell)
{
	const char *sign = in_transaction(shell) ? "*" : "";
	char prompt[PROMPT_SIZE];

	if (shell->awaiting_rollback ||
	    (*sign != '\0' && mgc_transaction_state(shell->runner->db) == MGC_TRANSACTION_FAILED))
		sign = "!";
	snprintf(prompt, sizeof prompt, "%*s%s> ", (int)strlen(shell->tenant),
	    shell->typed.length > 0 ? "..." : shell->tenant, sign);
	print_flush();
	return editor_read(&shell->editor, prompt);
}

static void
read_and_run(struct shell *shell)
{
	while (!shell->quitting && !interrupt_is_final()) {
		const char *line;

		interrupt_catch();
		line = read_line(shell);
		if (line == NULL)
			putchar('\n');
		if (interrupt_requested())
			drop_typed(shell);
		else if (line == NULL)
			break;
		else if (mg_buffer_puts(&shell->typed, line))
			run_typed(shell, line);
		else
			must(NULL);
	}
	if (shell->typed.length > 0)
		report_note("the last statement had no semicolon, and was not run");
	if (in_transaction(shell))
		report_note("the open transaction was rolled back");
}

int
shell_run(struct runner *runner, const char *tenant)
{
	struct shell shell = { runner, runner->db,
		.tenant = tenant != NULL ? tenant : MG_DEFAULT_TENANT };
	bool connected;

	runner->db = NULL;
	connected = connect_session(&shell);
	if (connected) {
		puts("Mudguard " MG_VERSION
		     ". End each statement with a semicolon; .help lists the rest.");
		editor_open(&shell.editor);
		read_and_run(&shell);
		editor_close(&shell.editor);
	}
	mgc_free(runner->db);
	runner->db = shell.server;
	mg_buffer_free(&shell.typed);
	return connected ? EXIT_OK : EXIT_FAILED;
}
