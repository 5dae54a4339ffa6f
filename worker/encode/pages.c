/* A paged result: chunks, as protocol/ipc/job.h describes them. Each row is encoded on its own
 * first, since its length decides which page it joins. The byte limit applies to the rows of the
 * whole result, as if they were one array. */
#include <inttypes.h>

#include "protocol/rows/json.h"
#include "worker/encode/format.h"
#include "worker/job.h"

#define BRACKETS 2

struct pages_state {
	struct mg_json_rows form;
	struct mg_sink row;
	struct mg_chunk chunk; /* the open one */
	uint64_t chunk_offset;
	uint64_t total_bytes;
	uint64_t heading_bytes; /* of each page, beside its rows */
};

static void
open_chunk(struct encoding *encoding)
{
	struct pages_state *state = encoding->state;

	state->chunk = (struct mg_chunk){ 0 };
	state->chunk_offset = output_size(&encoding->output);
	mg_sink_add(&encoding->output.sink, &state->chunk, sizeof state->chunk);
}

static uint64_t
chunk_bytes(const struct encoding *encoding)
{
	const struct pages_state *state = encoding->state;

	return output_size(&encoding->output) - state->chunk_offset - sizeof state->chunk;
}

static bool
close_chunk(struct encoding *encoding)
{
	struct pages_state *state = encoding->state;

	state->chunk.bytes = (uint32_t)chunk_bytes(encoding);
	return output_patch(
	    &encoding->output, state->chunk_offset, &state->chunk, sizeof state->chunk);
}

static void
open_page(struct encoding *encoding)
{
	open_chunk(encoding);
	mg_sink_puts(&encoding->output.sink, "[");
}

static bool
close_page(struct encoding *encoding)
{
	mg_sink_puts(&encoding->output.sink, "]");
	return close_chunk(encoding);
}

/* Whether the row, as far as it is encoded, fits in the result and in a page of its own. */
static bool
row_fits(struct encoding *encoding)
{
	const struct pages_state *state = encoding->state;
	const struct mg_job *job = encoding->job;
	size_t length = state->row.buffer.length;

	if (state->row.buffer.failed)
		return !state->row.drain_failed && output_no_memory(&encoding->worker->error);
	if (state->total_bytes + length > (uint64_t)job->max_bytes)
		return output_over_limit(&encoding->worker->error, (uint64_t)job->max_bytes);
	return state->heading_bytes + BRACKETS + length <= (uint64_t)job->page_bytes ||
	    mg_fail(&encoding->worker->error, MG_RESULT_LIMIT_EXCEEDED,
		"row %" PRIu64 " does not fit in a page of %" PRId64 " bytes; project fewer "
		"columns, or raise max_page_bytes and max_page_tokens",
		encoding->rows + 1, job->page_bytes);
}

static bool
watch_row(void *arg)
{
	struct encoding *encoding = arg;
	struct pages_state *state = encoding->state;

	state->row.mark = state->row.buffer.length + OUTPUT_STRIDE;
	return job_check(encoding->worker) && row_fits(encoding);
}

static bool
pages_begin(struct encoding *encoding)
{
	struct pages_state *state = encoding->state;
	bool typed = encoding->job->format == MG_FORMAT_TYPED;

	encoding->output.limit = OUTPUT_UNLIMITED;
	state->row = (struct mg_sink){ .drain = watch_row, .arg = encoding };
	state->total_bytes = BRACKETS;
	if (!mg_json_rows_init(
		&state->form, &encoding->columns, typed ? MG_NOTATION_TYPED : MG_NOTATION_PAGE))
		return output_no_memory(&encoding->worker->error);
	open_chunk(encoding);
	if (typed)
		mg_json_put_columns(&encoding->output.sink, &encoding->columns, "type");
	if (encoding->job->page_has_columns)
		state->heading_bytes = chunk_bytes(encoding);
	if (!row_fits(encoding) || !close_chunk(encoding))
		return false;
	open_page(encoding);
	return true;
}

static bool
page_has_room(const struct encoding *encoding, size_t row_length)
{
	const struct pages_state *state = encoding->state;

	return state->chunk.rows < encoding->job->page_rows &&
	    state->heading_bytes + chunk_bytes(encoding) + strlen(",") + row_length + strlen("]") <=
	    (uint64_t)encoding->job->page_bytes;
}

static bool
pages_row(struct encoding *encoding, const struct mg_value *cells)
{
	struct pages_state *state = encoding->state;
	struct mg_buffer *row = &state->row.buffer;
	size_t written;

	row->length = 0;
	state->row.mark = OUTPUT_STRIDE;
	state->total_bytes += encoding->rows > 0; /* its comma */
	written = mg_json_put_row(&state->row, &state->form, cells);
	if (!row_fits(encoding))
		return false;
	if (written < encoding->columns.count)
		return encoding_fail_text(encoding, written);
	if (state->chunk.rows > 0 && !page_has_room(encoding, row->length)) {
		if (!close_page(encoding))
			return false;
		open_page(encoding);
	}
	if (state->chunk.rows++ > 0)
		mg_sink_puts(&encoding->output.sink, ",");
	mg_sink_add(&encoding->output.sink, row->data, row->length);
	state->total_bytes += row->length;
	return output_fits(&encoding->output, 0);
}

static bool
pages_end(struct encoding *encoding, const struct encoder_changes *changes)
{
	(void)changes;
	return close_page(encoding);
}

static void
pages_release(struct encoding *encoding)
{
	struct pages_state *state = encoding->state;

	mg_json_rows_free(&state->form);
	mg_buffer_free(&state->row.buffer);
}

const struct format format_pages = {
	.state_size = sizeof(struct pages_state),
	.begin = pages_begin,
	.row = pages_row,
	.end = pages_end,
	.release = pages_release,
};
