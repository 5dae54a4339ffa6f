/* The json and typed formats, unpaged. */
#include "protocol/rows/json.h"

#include "worker/encode/format.h"

struct json_state {
	struct mg_json_rows form;
	uint64_t first_row; /* of the current statement */
};

static bool
json_begin(struct encoding *encoding)
{
	struct json_state *state = encoding->state;
	struct mg_sink *sink = &encoding->output.sink;
	bool typed = encoding->job->format == MG_FORMAT_TYPED;

	state->first_row = encoding->rows;
	mg_json_rows_free(&state->form);
	if (!mg_json_rows_init(
		&state->form, &encoding->columns, typed ? MG_NOTATION_TYPED : MG_NOTATION_PLAIN))
		return output_no_memory(&encoding->worker->error);
	if (typed && encoding->job->batch)
		mg_sink_puts(sink, encoding->statements == 0 ? "\"results\":[{" : ",{");
	if (typed)
		mg_json_open_typed(sink, &encoding->columns);
	else
		mg_sink_puts(sink, "[");
	return true;
}

static bool
json_row(struct encoding *encoding, const struct mg_value *cells)
{
	struct json_state *state = encoding->state;
	struct mg_sink *sink = &encoding->output.sink;
	size_t written;

	if (encoding->rows > state->first_row)
		mg_sink_puts(sink, ",");
	written = mg_json_put_row(sink, &state->form, cells);
	return output_fits(&encoding->output, 0) &&
	    (written == encoding->columns.count || encoding_fail_text(encoding, written));
}

static bool
json_end(struct encoding *encoding, const struct encoder_changes *changes)
{
	struct mg_sink *sink = &encoding->output.sink;
	bool typed = encoding->job->format == MG_FORMAT_TYPED;

	if (typed)
		mg_json_close_typed(sink, changes->rows_changed,
		    changes->inserted ? &changes->last_insert_rowid : NULL);
	else
		mg_sink_puts(sink, "]");
	if (typed && encoding->job->batch)
		mg_sink_puts(sink, "}");
	return output_fits(&encoding->output, 0);
}

static void
json_release(struct encoding *encoding)
{
	mg_json_rows_free(&((struct json_state *)encoding->state)->form);
}

const struct format format_json = {
	.state_size = sizeof(struct json_state),
	.begin = json_begin,
	.row = json_row,
	.end = json_end,
	.release = json_release,
};
