/* An Arrow stream. Its types are fixed when the first batch goes out, which is when it is full,
 * when its rows have waited long enough, or at the end. */
#include "shm/clock.h"
#include "worker/encode/arrow.h"

#define MAX_WAIT_MS 100

struct stream_state {
	struct arrow arrow;
	int64_t due_ms; /* when the rows in the batch have waited long enough */
};

/* Coarse, because it is read for every row. */
static int64_t
now_ms(void)
{
	return mg_clock_ns(CLOCK_MONOTONIC_COARSE) / MG_NS_PER_MS;
}

/* The type that later rows are most likely to fit. */
static unsigned
lasting_type(const struct arrow *arrow, size_t column)
{
	unsigned declared = arrow_declared_type(&arrow->writer.columns->list[column]);
	unsigned plainest = arrow_plainest_type(arrow, column);

	if (plainest == MG_NULL)
		return MG_ARROW_UNION;
	return mg_vector_fits(&arrow->batch.vectors[column], declared) ? declared : plainest;
}

static bool
check_fit(struct encoding *encoding, const struct mg_vector *vector, size_t column)
{
	static const char *const names[] = { "Null", "Int64", "Float64", "Utf8", "Binary" };

	return mg_vector_fits(vector, vector->type) ||
	    mg_fail(&encoding->worker->error, MG_SERIALIZATION_FAILED,
		"column \"%.200s\" began the stream as %s, and a later value does not fit; cast it "
		"to one type, or use the arrow format",
		encoding->columns.list[column].name, names[vector->type]);
}

static bool
write_batch(struct encoding *encoding, bool last)
{
	struct arrow *arrow = &((struct stream_state *)encoding->state)->arrow;

	for (size_t i = 0; i < arrow->batch.columns; i++) {
		struct mg_vector *vector = &arrow->batch.vectors[i];

		if (!arrow_started(arrow))
			vector->type =
			    last ? arrow_plainest_type(arrow, i) : lasting_type(arrow, i);
		else if (!check_fit(encoding, vector, i))
			return false;
	}
	if (!arrow_write(arrow, encoding))
		return false;
	mg_batch_clear(&arrow->batch);
	/* The last bytes wait for the commit, so a short stream can still fail with an envelope. */
	if (last)
		return true;
	mg_arrow_put_lead(&arrow->writer);
	return output_flush(&encoding->output);
}

static bool
stream_begin(struct encoding *encoding)
{
	encoding->output.stream = true;
	encoding->output.withheld = MG_ARROW_END_MARKER_SIZE;
	return arrow_init(&((struct stream_state *)encoding->state)->arrow, encoding, false);
}

static bool
stream_pause(struct encoding *encoding)
{
	const struct stream_state *state = encoding->state;

	return state->arrow.batch.rows == 0 || now_ms() < state->due_ms ||
	    write_batch(encoding, false);
}

static bool
stream_row(struct encoding *encoding, const struct mg_value *cells)
{
	struct stream_state *state = encoding->state;

	if (state->arrow.batch.rows == 0)
		state->due_ms = now_ms() + MAX_WAIT_MS;
	if (!arrow_add(&state->arrow, encoding, cells))
		return false;
	return arrow_full(&state->arrow) ? write_batch(encoding, false) : stream_pause(encoding);
}

static bool
stream_end(struct encoding *encoding, const struct encoder_changes *changes)
{
	(void)changes;
	return write_batch(encoding, true);
}

static void
stream_release(struct encoding *encoding)
{
	arrow_free(&((struct stream_state *)encoding->state)->arrow);
}

const struct format format_arrow_stream = {
	.state_size = sizeof(struct stream_state),
	.begin = stream_begin,
	.row = stream_row,
	.end = stream_end,
	.pause = stream_pause,
	.release = stream_release,
};
