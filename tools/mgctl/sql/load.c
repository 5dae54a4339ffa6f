#include "tools/mgctl/sql/load.h"

#include <string.h>
#include <sys/param.h>

#include "protocol/text/units.h"
#include "shm/clock.h"
#include "tools/mgctl/frame/outcome.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/terminal.h"
#include "tools/mgctl/sql/dump.h"

/* Outside a transaction each statement may wait for the disk, and a piece must still end well
 * within the server's default timeout. */
#define PIECE_COMMITS 1000

struct load {
	struct runner *runner;
	struct reader *reader;
	struct dump *dump; /* or NULL */
	bool atomic, begun;
	int64_t started_ns, timeout_ms;
	size_t piece_bytes; /* shrinks if the server's limit is lower */
	struct mg_buffer text, marks; /* the piece being gathered */
};

bool
load_needless(const struct reader *reader)
{
	struct mg_lexer lexer = reader_held(reader);
	size_t count = 0;

	if (!reader->ended || reader->held.length > LOAD_PIECE_BYTES ||
	    export_kind(lexer, true) != EXPORT_NONE)
		return false;
	for (; mg_lexer_seek_statement(&lexer); count++)
		mg_lexer_skip_statement(&lexer);
	return count <= PIECE_COMMITS;
}

static bool
refuse(struct load *load, enum mgc_kind kind)
{
	runner_refuse(load->runner, kind);
	return false;
}

/* Gives the next request what is left of the script's time. */
static bool
set_time_left(struct load *load)
{
	int64_t timeout_ms = MIN(load->timeout_ms, load->reader->timeout_ms);
	int64_t left_ms = timeout_ms - (mg_now_ns() - load->started_ns) / MG_NS_PER_MS;

	if (timeout_ms != INT64_MAX)
		load->runner->request.timeout_ms = left_ms;
	if (left_ms > 0)
		return true;
	report_note("the deadline passed: the timeout was %s", mg_duration_format(timeout_ms).text);
	return refuse(load, MGC_TIMEOUT);
}

static struct script
next_script(const struct load *load, size_t first)
{
	const struct mark *marks = (const struct mark *)load->marks.data + first;
	size_t count = load->marks.length / sizeof *marks - first;
	struct script script = { load->reader->name, load->text.data + marks->offset,
		load->text.length - marks->offset, marks, count };

	while (script.length > load->piece_bytes && script.nmarks > 1)
		script.length = marks[--script.nmarks].offset - marks->offset;
	return script;
}

static bool
send_piece(struct load *load)
{
	if (load->text.failed || load->marks.failed) {
		report_note("out of memory");
		return refuse(load, MGC_SYSTEM);
	}
	for (size_t sent = 0; sent < load->marks.length / sizeof(struct mark);) {
		struct script script = next_script(load, sent);

		if (!script_check(&script))
			return refuse(load, MGC_SQL);
		if (!set_time_left(load))
			return false;
		if (runner_send(load->runner, &script)) {
			sent += script.nmarks;
		} else if (runner_too_large(load->runner) && script.nmarks > 1) {
			load->piece_bytes = script.length / 2;
		} else {
			failure_report(&script, &load->runner->result->outcome);
			return false;
		}
	}
	load->text.length = load->marks.length = 0;
	load->runner->progress_done = load->reader->consumed;
	progress_update(load->runner->progress, load->runner->progress_done);
	return true;
}

static bool
piece_full(const struct load *load, size_t more)
{
	size_t read_since = (size_t)(load->reader->consumed - load->runner->progress_done);

	return load->text.length + more >= load->piece_bytes || read_since >= LOAD_PIECE_BYTES ||
	    (load->marks.length / sizeof(struct mark) >= PIECE_COMMITS &&
		mgc_transaction_state(load->runner->db) == MGC_TRANSACTION_NONE);
}

/* SQL of mgctl's own. It leaves the script's result in place, unless it fails. */
static bool
send_control(struct load *load, const char *sql)
{
	struct runner *runner = load->runner;
	struct script script = { .text = sql, .length = strlen(sql) };
	const struct mgc_result *result = runner->result;
	struct mgc_query *kept = runner->query;
	bool ok;

	if (!set_time_left(load))
		return false;
	runner->query = NULL;
	runner->request.atomic = false;
	ok = runner_send(runner, &script);
	runner->request.atomic = load->atomic;
	runner->last_commit_line = load->reader->position.line;
	if (ok && kept != NULL) {
		runner_close(runner);
		runner->query = kept;
		runner->result = result;
		return true;
	}
	mgc_query_free(kept);
	if (!ok)
		report_note(
		    "%s (%s)", runner->result->outcome.message, runner->result->outcome.code);
	return ok;
}

/* As in one request, foreign_keys can be set before an atomic script's transaction opens. After
 * that each piece is itself atomic, so the server refuses a COMMIT in it. */
static bool
begin_if_due(struct load *load, const struct statement *next)
{
	struct mg_lexer lexer = { next->text, next->text + next->length };

	if (!load->atomic || load->begun ||
	    (mg_token_is(mg_lexer_next(&lexer), "PRAGMA") &&
		mg_token_is(mg_lexer_next(&lexer), "FOREIGN_KEYS")))
		return true;
	load->begun = true;
	return send_piece(load) &&
	    send_control(load, load->runner->request.read_only ? "BEGIN DEFERRED" : "BEGIN");
}

static enum read_result
next_statement(struct load *load, struct statement *out)
{
	return load->dump != NULL ? dump_next(load->dump, out) : reader_next(load->reader, out);
}

/* A piece goes only once another statement is known to follow it, so the last result is that of
 * the last statement. */
static bool
send_statements(struct load *load)
{
	struct statement statement;
	enum read_result got;

	while ((got = next_statement(load, &statement)) == READ_STATEMENT) {
		if (!begin_if_due(load, &statement) ||
		    (piece_full(load, statement.length) && !send_piece(load)))
			return false;
		mg_buffer_add(&load->marks, &(struct mark){ load->text.length, statement.position },
		    sizeof(struct mark));
		mg_buffer_add(&load->text, statement.text, statement.length);
		mg_buffer_puts(&load->text, "\n");
	}
	if (got == READ_FAILED)
		return refuse(load, interrupt_requested() ? MGC_CANCELLED : MGC_SQL);
	return send_piece(load);
}

static void
send_all(struct load *load)
{
	if (!send_statements(load) || (load->begun && !send_control(load, "COMMIT")))
		return;
	if (load->runner->query == NULL) {
		send_control(load, ";"); /* for the result of a script with no statement */
	} else if (mgc_transaction_state(load->runner->db) != MGC_TRANSACTION_NONE) {
		report_note("%s ends with a transaction open, which was rolled back; add COMMIT",
		    load->reader->name);
		refuse(load, MGC_SQL);
	}
}

static bool
open_dump(struct load *load, enum export kind)
{
	bool enforced = false;

	if (export_needs_keys_off(kind)) {
		enum format format = load->runner->output.format;
		const struct mgc_table *table;
		bool ok;

		load->runner->output.format = FORMAT_TABLE;
		ok = send_control(load, "PRAGMA foreign_keys");
		load->runner->output.format = format;
		if (!ok)
			return false;
		table = load->runner->result->tables;
		enforced = table == NULL || table->row_count == 0 || table->values[0].integer != 0;
		runner_close(load->runner);
	}
	load->dump = dump_open(load->reader, kind, load->atomic, enforced);
	return true;
}

void
load_run(struct runner *runner, struct reader *reader)
{
	enum export kind = export_kind(reader_held(reader), reader->ended);
	struct progress progress = progress_start("Running", NULL, reader->size);
	struct load load = { runner, reader, .atomic = runner->request.atomic,
		.started_ns = mg_now_ns(),
		.timeout_ms =
		    runner->request.timeout_ms > 0 ? runner->request.timeout_ms : INT64_MAX,
		.piece_bytes = LOAD_PIECE_BYTES };
	struct mgc_db *plain = runner->db;
	struct mgc_outcome outcome;

	runner_close(runner);
	if ((runner->db = mgc_session(plain, &outcome)) == NULL) {
		outcome_report(&outcome);
		refuse(&load, outcome.kind);
	} else {
		runner->progress = &progress;
		if (kind == EXPORT_NONE || open_dump(&load, kind))
			send_all(&load);
	}
	progress_clear();
	mgc_free(runner->db);
	runner->db = plain;
	runner->progress = NULL;
	dump_close(load.dump);
	mg_buffer_free(&load.text);
	mg_buffer_free(&load.marks);
}
