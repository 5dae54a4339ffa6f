#include "worker/encode/hrana.h"

#include <math.h>
#include <sodium.h>

#include "protocol/rows/json.h"
#include "protocol/rows/number.h"
#include "shm/clock.h"

/* A stream is sent between rows, before the output would send it in the middle of one. */
#define SEND_BYTES 32768
#define MAX_WAIT_MS 100
#define BASE64_PIECE ((size_t)MG_SINK_PIECE / 8 * 3)

struct hrana_state {
	uint64_t offset, rows; /* at the mark */
	uint64_t first_row; /* of the current statement */
	int64_t due_ms; /* when a stream's rows have waited long enough; 0 if none wait */
};

static void
set_mark(struct encoding *encoding, uint64_t rows)
{
	struct hrana_state *state = encoding->state;

	state->offset = output_size(&encoding->output);
	state->rows = rows;
}

bool
hrana_mark(struct encoding *encoding, bool want_rows)
{
	encoding->drops_rows = !want_rows;
	set_mark(encoding, encoding->rows);
	return output_fits(&encoding->output, 0);
}

bool
hrana_rewind(struct encoding *encoding)
{
	const struct hrana_state *state = encoding->state;

	encoding->rows = state->rows;
	return output_truncate(&encoding->output, state->offset);
}

static void
put_integer(struct mg_sink *sink, int64_t integer)
{
	char *out = mg_sink_room(sink, MG_NUMBER_SIZE);

	if (out != NULL)
		mg_sink_wrote(sink, mg_integer_text(out, integer));
}

/* JSON has no infinity, but JavaScript reads a number that is too large as one. */
static void
put_real(struct mg_sink *sink, double real)
{
	char *out;

	if (isinf(real))
		mg_sink_puts(sink, real < 0 ? "-1e999" : "1e999");
	else if ((out = mg_sink_room(sink, MG_NUMBER_SIZE)) != NULL)
		mg_sink_wrote(sink, mg_real_text(out, real));
}

/* Go's driver reads padded base64 as nil. */
static void
put_base64(struct mg_sink *sink, const struct mg_value *blob)
{
	const int variant = sodium_base64_VARIANT_ORIGINAL_NO_PADDING;

	for (size_t at = 0; at < blob->length; at += BASE64_PIECE) {
		size_t piece = blob->length - at < BASE64_PIECE ? blob->length - at : BASE64_PIECE;
		size_t room = sodium_base64_encoded_len(piece, variant);
		char *out = mg_sink_room(sink, room);

		if (out == NULL)
			return;
		sodium_bin2base64(
		    out, room, (const unsigned char *)blob->bytes + at, piece, variant);
		mg_sink_wrote(sink, out + room - 1);
	}
}

/* Fails for text that is not UTF-8. */
static bool
put_value(struct mg_sink *sink, const struct mg_value *value)
{
	switch (value->type) {
	case MG_NULL:
		mg_sink_puts(sink, "{\"type\":\"null\"}");
		break;
	case MG_INTEGER:
		mg_sink_puts(sink, "{\"type\":\"integer\",\"value\":\"");
		put_integer(sink, value->integer);
		mg_sink_puts(sink, "\"}");
		break;
	case MG_REAL:
		mg_sink_puts(sink, "{\"type\":\"float\",\"value\":");
		put_real(sink, value->real);
		mg_sink_puts(sink, "}");
		break;
	case MG_TEXT:
		mg_sink_puts(sink, "{\"type\":\"text\",\"value\":");
		if (!mg_json_put_string(sink, value->bytes, value->length))
			return false;
		mg_sink_puts(sink, "}");
		break;
	case MG_BLOB:
		mg_sink_puts(sink, "{\"type\":\"blob\",\"base64\":\"");
		put_base64(sink, value);
		mg_sink_puts(sink, "\"}");
		break;
	}
	return true;
}

void
hrana_put_columns(struct mg_sink *sink, const struct mg_columns *columns)
{
	mg_sink_puts(sink, "\"cols\":");
	mg_json_put_columns(sink, columns, "decltype");
}

static bool
hrana_begin(struct encoding *encoding)
{
	struct hrana_state *state = encoding->state;

	state->first_row = encoding->rows;
	hrana_put_columns(&encoding->output.sink, &encoding->columns);
	mg_sink_puts(&encoding->output.sink, encoding->job->hrana.cursor ? "}\n" : ",\"rows\":[");
	return true;
}

/* Coarse, because it is read for every row. */
static int64_t
now_ms(void)
{
	return mg_clock_ns(CLOCK_MONOTONIC_COARSE) / MG_NS_PER_MS;
}

static bool
hrana_pause(struct encoding *encoding)
{
	struct hrana_state *state = encoding->state;

	if (state->due_ms == 0 ||
	    (encoding->output.sink.buffer.length < SEND_BYTES && now_ms() < state->due_ms))
		return true;
	state->due_ms = 0;
	return output_flush(&encoding->output);
}

static bool
hrana_row(struct encoding *encoding, const struct mg_value *cells)
{
	struct hrana_state *state = encoding->state;
	struct mg_sink *sink = &encoding->output.sink;
	bool cursor = encoding->job->hrana.cursor;

	if (cursor)
		mg_sink_puts(sink, "{\"type\":\"row\",\"row\":[");
	else
		mg_sink_puts(sink, encoding->rows > state->first_row ? ",[" : "[");
	for (size_t i = 0; i < encoding->columns.count; i++) {
		if (i > 0)
			mg_sink_puts(sink, ",");
		if (!put_value(sink, &cells[i]))
			return output_fits(&encoding->output, 0) && encoding_fail_text(encoding, i);
	}
	mg_sink_puts(sink, cursor ? "]}\n" : "]");
	if (!output_fits(&encoding->output, 0))
		return false;
	if (!encoding->output.stream)
		return true;
	set_mark(encoding, encoding->rows + 1);
	if (state->due_ms == 0)
		state->due_ms = now_ms() + MAX_WAIT_MS;
	return hrana_pause(encoding);
}

static bool
hrana_end(struct encoding *encoding, const struct encoder_changes *changes)
{
	struct mg_sink *sink = &encoding->output.sink;
	bool cursor = encoding->job->hrana.cursor;

	((struct hrana_state *)encoding->state)->due_ms = 0;
	mg_sink_puts(sink, cursor ? "{\"type\":\"step_end\"" : "]");
	mg_sink_puts(sink, ",\"affected_row_count\":");
	put_integer(sink, changes->rows_changed);
	mg_sink_puts(sink, ",\"last_insert_rowid\":");
	mg_sink_puts(sink, changes->inserted ? "\"" : "null");
	if (changes->inserted) {
		put_integer(sink, changes->last_insert_rowid);
		mg_sink_puts(sink, "\"");
	}
	mg_sink_puts(sink, cursor ? "}\n" : "}");
	return output_fits(&encoding->output, 0);
}

const struct format format_hrana = {
	.state_size = sizeof(struct hrana_state),
	.begin = hrana_begin,
	.row = hrana_row,
	.end = hrana_end,
	.pause = hrana_pause,
};
