#include "tools/mgctl/sql/runner.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "protocol/api/error.h"
#include "protocol/text/text.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/target.h"
#include "tools/mgctl/frame/terminal.h"

bool
script_check(const struct script *script)
{
	uint32_t c;

	for (size_t at = 0, size; at < script->length; at += size) {
		size = mg_utf8_decode(script->text + at, script->length - at, &c);
		if (size == 0) {
			failure_point(script, script->text + at,
			    "this is not UTF-8; convert the text with iconv");
			return false;
		}
	}
	return true;
}

static bool
on_wait(void *arg)
{
	struct runner *runner = arg;

	if (runner->progress != NULL)
		progress_update(runner->progress, runner->progress_done);
	if (!interrupt_requested())
		return false;
	if (isatty(STDERR_FILENO))
		fputc('\n', stderr); /* after the terminal's ^C */
	report_note("cancelling; Ctrl-C again quits without waiting for the outcome");
	return true;
}

bool
runner_run(struct runner *runner, struct mgc_request *request)
{
	const struct mgc_receipt *receipt;

	request->interrupted = on_wait;
	request->arg = runner;
	mgc_query_free(runner->query);
	runner->query = mgc_query_new(runner->db, request);
	if (interrupt_requested())
		mgc_query_interrupt(runner->query);
	runner->result = mgc_query_run(runner->query);
	receipt = &runner->result->outcome.receipt;
	if (receipt->committed == MGC_COMMITTED_YES) {
		runner->commits += receipt->committed_statements;
		runner->last_epoch = receipt->last_commit_epoch;
	}
	return runner->result->outcome.kind == MGC_OK;
}

bool
runner_send(struct runner *runner, const struct script *script)
{
	struct mgc_request request = runner->request;
	const struct mgc_receipt *receipt;

	request.format = output_wire_format(&runner->output);
	request.statement.sql = script->length > 0 ? script->text : "";
	request.statement.sql_length = script->length;
	runner_run(runner, &request);
	receipt = &runner->result->outcome.receipt;
	if (receipt->committed == MGC_COMMITTED_YES)
		runner->last_commit_line =
		    script_statement_position(script, receipt->last_commit_statement_index).line;
	return runner->result->outcome.kind == MGC_OK;
}

void
runner_refuse(struct runner *runner, enum mgc_kind kind)
{
	runner->refusal.outcome =
	    (struct mgc_outcome){ .kind = kind, .receipt.committed = MGC_COMMITTED_NO };
	runner->result = &runner->refusal;
}

bool
runner_too_large(const struct runner *runner)
{
	const struct mgc_outcome *outcome = &runner->result->outcome;

	return strcmp(outcome->code, mg_codes[MG_REQUEST_BODY_TOO_LARGE].name) == 0 &&
	    outcome->receipt.committed == MGC_COMMITTED_NO;
}

static int
report_commits(const struct runner *runner, int code)
{
	const char *id = runner->result->outcome.receipt.query_id;

	if (runner->commits > 0)
		report_note("%" PRId64 " commit%s, the last made on line %zu (epoch %" PRIu64
			    "); do not run it all again",
		    runner->commits, runner->commits == 1 ? " stands" : "s stand",
		    runner->last_commit_line, runner->last_epoch);
	if (code == EXIT_UNKNOWN)
		report_note(
		    "whether query %s committed is unknown; do not retry, but ask mgctl status",
		    id);
	else if (runner->commits > 0)
		return EXIT_PARTIAL;
	else if (code != EXIT_USAGE)
		report_note("nothing was committed");
	return code;
}

int
runner_finish(struct runner *runner)
{
	const struct mgc_result *result = runner->result;

	if (result->outcome.kind != MGC_OK)
		return report_commits(runner, outcome_exit_code(&result->outcome));
	if (interrupt_requested())
		report_note("it finished before it could be cancelled");
	if (result->replayed)
		report_note("not run again: query %s already ran it under this key",
		    result->original_query_id);
	interrupt_release();
	return output_result(&runner->output, result) ? EXIT_OK
						      : report_commits(runner, EXIT_FAILED);
}

void
runner_close(struct runner *runner)
{
	mgc_query_free(runner->query);
	runner->query = NULL;
}
