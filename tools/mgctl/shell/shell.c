#include "tools/mgctl/shell/shell.h"

#include <string.h>

#include "protocol/api/error.h"
#include "protocol/system/datadir.h"
#include "tools/mgctl/frame/outcome.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/terminal.h"
#include "tools/mgctl/shell/state.h"

#define PROMPT_SIZE 80

bool
shell_in_transaction(const struct shell *shell)
{
	return shell->runner->db != NULL &&
	    mgc_transaction_state(shell->runner->db) != MGC_TRANSACTION_NONE;
}

bool
shell_connect(struct shell *shell)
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

bool
shell_send(struct shell *shell, const struct script *script)
{
	bool had_transaction = shell_in_transaction(shell);
	const struct mgc_outcome *outcome;
	struct mg_buffer words = { 0 };

	if (!script_check(script) || !shell_connect(shell))
		return false;
	if (runner_send(shell->runner, script))
		return true;
	outcome = &shell->runner->result->outcome;
	failure_report(script, outcome);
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

bool
shell_statement(struct shell *shell, const struct script *script)
{
	int64_t started_ns = mg_now_ns(), elapsed_ns;
	bool interrupted;

	if (shell->awaiting_rollback)
		return acknowledge_rollback(
		    shell, (struct mg_lexer){ script->text, script->text + script->length });
	if (!shell_send(shell, script))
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
run_statement(struct shell *shell, const char *text, const char *end)
{
	return shell_statement(
	    shell, &(struct script){ .text = text, .length = (size_t)(end - text) });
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
		dot_run(shell, text);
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
	const char *sign = shell_in_transaction(shell) ? "*" : "";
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
	if (shell_in_transaction(shell))
		report_note("the open transaction was rolled back");
}

static int
run_alone(struct shell *shell, const char *command)
{
	const struct runner *runner = shell->runner;
	bool ok;

	mg_buffer_puts(&shell->typed, command);
	ok = dot_run(shell, must(shell->typed.data));
	if (ok && !shell_in_transaction(shell))
		return EXIT_OK;
	if (ok)
		report_note("the open transaction was rolled back");
	if (runner->result != NULL && runner->result->outcome.kind != MGC_OK)
		return runner_finish(shell->runner);
	return runner->commits > 0  ? EXIT_PARTIAL
	    : interrupt_requested() ? EXIT_CANCELLED
				    : EXIT_FAILED;
}

int
shell_run(struct runner *runner, const char *tenant, const char *command)
{
	struct shell shell = { runner, runner->db,
		.tenant = tenant != NULL ? tenant : MG_DEFAULT_TENANT };
	int code = EXIT_OK;

	runner->db = NULL;
	if (!shell_connect(&shell)) {
		code = EXIT_FAILED;
	} else if (command != NULL) {
		code = run_alone(&shell, command);
	} else {
		puts("Mudguard " MG_VERSION
		     ". End each statement with a semicolon; .help lists the rest.");
		editor_open(&shell.editor, shell_complete, &shell);
		read_and_run(&shell);
		editor_close(&shell.editor);
	}
	mgc_free(runner->db);
	runner->db = shell.server;
	mg_buffer_free(&shell.typed);
	return code;
}
