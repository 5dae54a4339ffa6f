#include "worker/encode/encode.h"

#include <inttypes.h>
#include <stdlib.h>

#include "worker/encode/format.h"
#include "worker/job.h"

struct encoder {
	struct encoding encoding;
	const struct format *format;
	struct mg_items projection;
	int *sources; /* for each column of the result, the statement's */
	struct mg_value *cells;
	bool whole; /* it writes all of the result, and its caller nothing */
	bool begun; /* a statement is between its begin and its end */
};

bool
encoding_fail_text(struct encoding *encoding, size_t column)
{
	return mg_fail(&encoding->worker->error, MG_SERIALIZATION_FAILED,
	    "column \"%.200s\" holds text that is not valid UTF-8; cast it to BLOB%s",
	    encoding->columns.list[column].name,
	    encoding->job->op == MG_OP_HRANA ? "" : ", or use the typed format");
}

static const struct format *
choose_format(const struct mg_job *job)
{
	if (job->page_rows > 0)
		return &format_pages;
	if (job->format == MG_FORMAT_ARROW)
		return &format_arrow_file;
	return job->format == MG_FORMAT_ARROW_STREAM ? &format_arrow_stream : &format_json;
}

struct encoder *
encoder_with(struct worker *worker, const struct format *format)
{
	const struct mg_job *job = &worker->job;
	struct encoder *encoder = calloc(1, sizeof *encoder);

	if (encoder == NULL || (encoder->encoding.state = calloc(1, format->state_size)) == NULL) {
		free(encoder);
		output_no_memory(&worker->error);
		return NULL;
	}
	encoder->format = format;
	encoder->encoding.job = job;
	encoder->encoding.worker = worker;
	output_init(&encoder->encoding.output, worker, (uint64_t)job->max_bytes);
	return encoder;
}

struct encoder *
encoder_new(struct worker *worker, struct mg_items columns)
{
	struct encoder *encoder = encoder_with(worker, choose_format(&worker->job));

	if (encoder != NULL) {
		encoder->projection = columns;
		encoder->whole = true;
	}
	return encoder;
}

struct encoding *
encoder_encoding(struct encoder *encoder)
{
	return &encoder->encoding;
}

static bool
find_column(struct encoding *encoding, const struct mg_value *name, int *source)
{
	int matches = 0;

	for (size_t i = 0; i < encoding->columns.count; i++) {
		const char *candidate = encoding->columns.list[i].name;

		if (strcmp(candidate, name->bytes) == 0 && strlen(candidate) == name->length) {
			*source = (int)i;
			matches++;
		}
	}
	return matches == 1 ||
	    mg_fail(&encoding->worker->error, MG_INVALID_SQL_PROJECTION,
		"the projection names \"%s\", but the result has %s", name->bytes,
		matches == 0 ? "no such column" : "several such columns; rename them with AS");
}

/* Replaces the columns with those of the statement that the first few sources name. */
static bool
describe(struct encoder *encoder, sqlite3_stmt *statement, size_t count)
{
	struct mg_columns *columns = &encoder->encoding.columns;
	bool ok;

	mg_columns_free(columns);
	ok = mg_columns_init(columns, count);
	for (size_t i = 0; ok && i < count; i++) {
		const char *name = sqlite3_column_name(statement, encoder->sources[i]);

		ok = name != NULL &&
		    mg_column_set(&columns->list[i], name,
			sqlite3_column_decltype(statement, encoder->sources[i]));
	}
	return ok || output_no_memory(&encoder->encoding.worker->error);
}

static size_t
count_projected(struct mg_items projection)
{
	struct mg_value name;
	size_t count = 0;

	while (mg_items_take(&projection, MG_ITEM_COLUMN, &name))
		count++;
	return count;
}

static bool
select_columns(struct encoder *encoder, sqlite3_stmt *statement)
{
	struct encoding *encoding = &encoder->encoding;
	struct mg_items projection = encoder->projection;
	size_t count = (size_t)sqlite3_column_count(statement),
	       projected = count_projected(projection);
	struct mg_value name;

	free(encoder->sources);
	free(encoder->cells);
	encoder->sources = calloc(count + projected + 1, sizeof *encoder->sources);
	encoder->cells = calloc(count + projected + 1, sizeof *encoder->cells);
	if (encoder->sources == NULL || encoder->cells == NULL)
		return output_no_memory(&encoding->worker->error);
	for (size_t i = 0; i < count; i++)
		encoder->sources[i] = (int)i;
	if (!describe(encoder, statement, count))
		return false;
	for (size_t i = 0; mg_items_take(&projection, MG_ITEM_COLUMN, &name); i++)
		if (!find_column(encoding, &name, &encoder->sources[i]))
			return false;
	if (projected > 0)
		return describe(encoder, statement, projected);
	/* A typed row is an array, so its columns can keep their names. */
	return encoding->job->format == MG_FORMAT_TYPED || !encoder->whole ||
	    mg_columns_distinguish(&encoding->columns) ||
	    output_no_memory(&encoding->worker->error);
}

bool
encoder_begin(struct encoder *encoder, sqlite3_stmt *statement)
{
	encoder->begun = select_columns(encoder, statement) &&
	    (encoder->format->begin == NULL || encoder->format->begin(&encoder->encoding));
	encoder->encoding.statements++;
	return encoder->begun;
}

/* One look-up for each cell, where the sqlite3_column_*() calls would make two or three. A worker
 * has one thread, so the value needs no protection. Fails only without memory. */
static inline bool
fetch(sqlite3_value *value, struct mg_value *cell)
{
	switch (sqlite3_value_type(value)) {
	case SQLITE_INTEGER:
		cell->type = MG_INTEGER;
		cell->integer = sqlite3_value_int64(value);
		return true;
	case SQLITE_FLOAT:
		cell->type = MG_REAL;
		cell->real = sqlite3_value_double(value);
		return true;
	case SQLITE_TEXT:
		cell->type = MG_TEXT;
		cell->bytes = (const char *)sqlite3_value_text(value);
		cell->length = (size_t)sqlite3_value_bytes(value);
		return cell->bytes != NULL;
	case SQLITE_BLOB:
		cell->type = MG_BLOB;
		cell->length = (size_t)sqlite3_value_bytes(value);
		cell->bytes = cell->length > 0 ? sqlite3_value_blob(value) : "";
		return cell->bytes != NULL;
	default:
		cell->type = MG_NULL;
		return true;
	}
}

bool
encoder_row(struct encoder *encoder, sqlite3_stmt *statement)
{
	struct encoding *encoding = &encoder->encoding;
	struct mg_progress *progress = &encoding->worker->block->progress;

	if (encoding->drops_rows)
		return true;
	if (encoding->rows >= (uint64_t)encoding->job->max_rows)
		return mg_fail(&encoding->worker->error, MG_RESULT_LIMIT_EXCEEDED,
		    "the result has more than %" PRId64
		    " rows; add a LIMIT, or raise the request's max_output_rows, or ask an admin "
		    "to raise the credential's or the tenant's",
		    encoding->job->max_rows);
	for (size_t i = 0; i < encoding->columns.count; i++)
		if (!fetch(
			sqlite3_column_value(statement, encoder->sources[i]), &encoder->cells[i]))
			return output_no_memory(&encoding->worker->error);
	if (!encoder->format->row(encoding, encoder->cells))
		return false;
	atomic_store_explicit(&progress->rows, ++encoding->rows, memory_order_relaxed);
	atomic_store_explicit(
	    &progress->bytes, output_size(&encoding->output), memory_order_relaxed);
	return true;
}

bool
encoder_pause(struct encoder *encoder)
{
	return !encoder->begun || encoder->format->pause == NULL ||
	    encoder->format->pause(&encoder->encoding);
}

bool
encoder_end(struct encoder *encoder, const struct encoder_changes *changes)
{
	encoder->begun = false;
	return encoder->format->end == NULL || encoder->format->end(&encoder->encoding, changes);
}

bool
encoder_finish(struct encoder *encoder)
{
	struct encoding *encoding = &encoder->encoding;
	struct worker *worker = encoding->worker;
	bool ok = true;

	if (worker->phase != MG_STREAMING && worker->phase != MG_COMMIT_CRITICAL &&
	    !job_phase(worker, MG_SERIALIZING))
		return false;
	if (encoding->job->batch && encoding->job->format == MG_FORMAT_TYPED &&
	    encoder->format == &format_json)
		mg_sink_puts(
		    &encoding->output.sink, encoding->statements > 0 ? "]" : "\"results\":[]");
	else if (encoding->statements == 0 && encoder->whole)
		ok = encoder->format->begin(encoding) &&
		    encoder->format->end(encoding, &(struct encoder_changes){ 0 });
	if (!ok || !output_finish(&encoding->output))
		return false;
	worker->block->progress.rows = worker->reply.done.rows = encoding->rows;
	worker->block->progress.bytes = output_size(&encoding->output);
	return true;
}

void
encoder_free(struct encoder *encoder)
{
	if (encoder == NULL)
		return;
	if (encoder->format->release != NULL)
		encoder->format->release(&encoder->encoding);
	output_free(&encoder->encoding.output);
	mg_columns_free(&encoder->encoding.columns);
	free(encoder->encoding.state);
	free(encoder->sources);
	free(encoder->cells);
	free(encoder);
}
