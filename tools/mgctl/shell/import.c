/* .import: a CSV file's rows, sent in batches, and committed together or not at all. */
#include <bsd/stdlib.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tools/mgctl/frame/outcome.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/terminal.h"
#include "tools/mgctl/shell/columns.h"

#define BATCH_ROWS 1000
#define BATCH_BYTES (256 << 10)
#define BLOCK "mgctl_import"
#define USAGE \
	".import takes FILE TABLE, and perhaps --decimal-comma, --decimal-point, --separator C " \
	"or --header-line N"

struct import {
	struct shell *shell;
	struct columns columns;
	struct progress progress;
	bool past_header;
	int64_t rows;
	/* The batch. Its texts lie in order in the buffer, which moves as it grows. */
	struct mg_buffer values, texts;
	size_t lines[BATCH_ROWS], count;
};

/* The lines, if given, are those of the batch's statements. */
static bool
send_request(struct import *import, struct mgc_request request, const size_t *lines)
{
	struct runner *runner = import->shell->runner;
	const struct mgc_outcome *outcome;

	request.timeout_ms = runner->request.timeout_ms;
	request.read_only = runner->request.read_only;
	if (runner_run(runner, &request))
		return true;
	outcome = &runner->result->outcome;
	if (lines != NULL && outcome->kind == MGC_SQL &&
	    (size_t)outcome->receipt.statement_index < import->count)
		report_note("%s:%zu: %s", import->columns.file->name,
		    lines[outcome->receipt.statement_index], outcome->message);
	else
		outcome_report(outcome);
	return false;
}

static bool
send_batch(struct import *import)
{
	const struct columns *columns = &import->columns;
	struct mgc_value *values = (struct mgc_value *)import->values.data;
	struct mgc_statement batch[BATCH_ROWS];
	const char *text = import->texts.data;
	bool ok;

	if (import->count == 0)
		return true;
	must(import->texts.failed ? NULL : import);
	for (size_t i = 0; i < import->count * columns->count; i++)
		if (values[i].type == MGC_TEXT) {
			values[i].bytes = text;
			text += values[i].length;
		}
	for (size_t i = 0; i < import->count; i++)
		batch[i] = (struct mgc_statement){ columns->insert.data,
			.params = values + i * columns->count, .param_count = columns->count };
	ok = send_request(import,
	    (struct mgc_request){
		.format = MGC_JSON, .batch = batch, .batch_count = import->count },
	    import->lines);
	import->values.length = import->texts.length = import->count = 0;
	return ok;
}

static bool
add_row(void *arg, const struct csv_row *row)
{
	struct import *import = arg;
	const struct columns *columns = &import->columns;
	size_t size = columns->count * sizeof(struct mgc_value);
	struct mgc_value *values = must(mg_buffer_reserve(&import->values, size));

	if (!import->past_header)
		return import->past_header = true;
	if (!columns_convert(columns, row, values))
		return false;
	import->values.length += size;
	for (size_t i = 0; i < columns->count; i++)
		if (values[i].type == MGC_TEXT)
			mg_buffer_add(&import->texts, values[i].bytes, values[i].length);
	import->lines[import->count++] = row->line;
	import->rows++;
	progress_update(&import->progress, row->offset);
	return (import->count < BATCH_ROWS &&
		   import->values.length + import->texts.length +
			   import->count * columns->insert.length <
		       BATCH_BYTES) ||
	    send_batch(import);
}

static bool
send_rows(struct import *import)
{
	const struct mg_buffer *create = &import->columns.create;
	struct mgc_query *rollback;

	import->progress = progress_start("Importing", NULL, import->columns.file->size);
	if (!send_request(import, (struct mgc_request){ MGC_BEGIN, .name = BLOCK }, NULL))
		return false;
	if ((create->length == 0 ||
		send_request(
		    import, (struct mgc_request){ .statement.sql = create->data }, NULL)) &&
	    csv_walk(import->columns.file, add_row, import) && send_batch(import))
		return send_request(
		    import, (struct mgc_request){ MGC_COMMIT, .name = BLOCK }, NULL);
	rollback = mgc_query_new(
	    import->shell->runner->db, &(struct mgc_request){ MGC_ROLLBACK, .name = BLOCK });
	mgc_query_run(rollback);
	mgc_query_free(rollback);
	report_note("nothing was imported");
	return false;
}

struct arguments {
	struct mg_buffer words[2]; /* the file and the table */
	char mark, separator;
	size_t header_line;
};

static bool
read_arguments(const char *rest, struct arguments *out)
{
	MG_AUTO_BUFFER word = { 0 };
	size_t count = 0;

	while (dot_word(&rest, &word)) {
		if (strcmp(word.data, "--decimal-comma") == 0) {
			out->mark = ',';
		} else if (strcmp(word.data, "--decimal-point") == 0) {
			out->mark = '.';
		} else if (strcmp(word.data, "--separator") == 0) {
			if (!dot_word(&rest, &word) ||
			    (word.length != 1 && strcmp(word.data, "\\t") != 0))
				return false;
			out->separator = (char)(word.length == 1 ? *word.data : '\t');
		} else if (strcmp(word.data, "--header-line") == 0) {
			if (!dot_word(&rest, &word) ||
			    (out->header_line = (size_t)strtonum(word.data, 1, INT32_MAX, NULL)) ==
				0)
				return false;
		} else if (strcmp(word.data, "--csv") != 0) { /* as sqlite3's users type it */
			if (count == 2 || strncmp(word.data, "--", 2) == 0)
				return false;
			must(mg_buffer_puts(&out->words[count++], word.data) ? out : NULL);
		}
	}
	return count == 2;
}

static bool
import_file(struct shell *shell, const struct arguments *arguments)
{
	const char *table = arguments->words[1].data;
	struct csv_file file;
	struct import import = { shell, .columns = { &file, .mark = arguments->mark } };
	bool ok = csv_open(&file, arguments->words[0].data, arguments->separator,
		      arguments->header_line) &&
	    columns_plan(&import.columns, shell, table) && send_rows(&import);

	progress_clear();
	if (ok && import.columns.create.length > 0)
		print_line("%s", import.columns.create.data);
	if (ok)
		print_line("imported %" PRId64 " row%s into %s", import.rows,
		    plural((unsigned long long)import.rows), table);
	csv_close(&file);
	columns_free(&import.columns);
	mg_buffer_free(&import.values);
	mg_buffer_free(&import.texts);
	return ok;
}

bool
dot_import(struct shell *shell, const char *rest)
{
	struct arguments arguments = { 0 };
	bool ok = false;

	if (!read_arguments(rest, &arguments))
		report_note(USAGE);
	else if (shell->awaiting_rollback)
		report_note("the transaction was lost with its session; type ROLLBACK to go on");
	else
		ok = import_file(shell, &arguments);
	mg_buffer_free(&arguments.words[0]);
	mg_buffer_free(&arguments.words[1]);
	return ok;
}
