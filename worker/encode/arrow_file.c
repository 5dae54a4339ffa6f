/* An Arrow file. A column has one type for the whole file, which only the last row settles. So
 * each batch is written with the types that fit so far. If they never change, that is the file.
 * If they do, it is a draft, which is read back and written again with the final types.
 *
 * Reading back needs notes, kept in an output of their own. For each batch they hold a struct
 * note, each column's struct mg_placement, and then for each column a byte: the tag of all its
 * rows, or MIXED followed by each row's. The tags also tell which values of a Float64 column were
 * integers, should it become a union. */
#include <stdlib.h>

#include "worker/encode/arrow.h"

#define MIXED UINT8_MAX

struct note {
	uint64_t rows, body_offset, body_size;
};

struct file_state {
	struct arrow arrow;
	struct output notes;
	bool retyped;
};

/* The first pass, as it is read back. */
struct draft {
	struct output bytes, *notes;
	uint64_t next_note;
	struct note note; /* this and the rest describe the current batch */
	struct mg_buffer body, tags;
	struct mg_placement *placements;
	size_t (*counts)[MG_NTYPES]; /* for each column, its rows so far with each tag */
	struct mg_value *cells;
};

static bool
take_notes(struct file_state *state)
{
	const struct mg_arrow_writer *writer = &state->arrow.writer;
	const struct mg_batch *batch = &state->arrow.batch;
	struct note note = { batch->rows, writer->offset - writer->body.size, writer->body.size };
	struct mg_sink *sink = &state->notes.sink;

	mg_sink_add(sink, &note, sizeof note);
	mg_sink_add(sink, writer->body.placements.data, writer->body.placements.length);
	for (size_t i = 0; i < batch->columns; i++) {
		const uint8_t *tags = batch->vectors[i].tags;
		uint8_t tag = memcmp(tags, tags + 1, batch->rows - 1) == 0 ? tags[0] : MIXED;

		mg_sink_add(sink, &tag, sizeof tag);
		if (tag == MIXED)
			mg_sink_add(sink, tags, batch->rows);
	}
	return output_fits(&state->notes, 0);
}

static bool
read_notes(struct draft *draft, void *bytes, size_t length)
{
	draft->next_note += length;
	return output_read(draft->notes, draft->next_note - length, bytes, length);
}

static bool
load_batch(struct draft *draft, size_t columns)
{
	struct note *note = &draft->note;

	if (!read_notes(draft, note, sizeof *note) ||
	    !read_notes(draft, draft->placements, columns * sizeof *draft->placements))
		return false;
	if (mg_buffer_reserve(&draft->body, note->body_size) == NULL ||
	    mg_buffer_reserve(&draft->tags, columns * note->rows) == NULL)
		return output_no_memory(&draft->bytes.worker->error);
	for (size_t i = 0; i < columns; i++) {
		char *tags = draft->tags.data + i * note->rows;
		uint8_t tag;

		if (!read_notes(draft, &tag, sizeof tag))
			return false;
		memset(tags, tag, note->rows);
		if (tag == MIXED && !read_notes(draft, tags, note->rows))
			return false;
	}
	memset(draft->counts, 0, columns * sizeof *draft->counts);
	return output_read(&draft->bytes, note->body_offset, draft->body.data, note->body_size);
}

static bool
copy_batch(struct draft *draft, struct arrow *arrow, struct encoding *encoding)
{
	size_t columns = arrow->batch.columns;

	if (!load_batch(draft, columns))
		return false;
	mg_batch_clear(&arrow->batch);
	for (size_t row = 0; row < draft->note.rows; row++) {
		for (size_t i = 0; i < columns; i++) {
			const struct mg_placement *placement = &draft->placements[i];
			enum mg_type tag = (uint8_t)draft->tags.data[i * draft->note.rows + row];
			size_t index =
			    placement->type == MG_ARROW_UNION ? draft->counts[i][tag]++ : row;

			draft->cells[i] =
			    mg_arrow_body_get(draft->body.data, placement, tag, index);
		}
		if (!arrow_add(arrow, encoding, draft->cells))
			return false;
	}
	return arrow_write(arrow, encoding);
}

static bool
rewrite(struct encoding *encoding)
{
	struct file_state *state = encoding->state;
	struct mg_arrow_writer *writer = &state->arrow.writer;
	size_t columns = encoding->columns.count;
	/* The output may be copied here, because the draft is only read from now on. */
	struct draft draft = { .bytes = encoding->output,
		.notes = &state->notes,
		.placements = calloc(columns, sizeof *draft.placements),
		.counts = calloc(columns, sizeof *draft.counts),
		.cells = calloc(columns, sizeof *draft.cells) };
	bool ok = draft.placements != NULL && draft.counts != NULL && draft.cells != NULL;

	if (!ok)
		output_no_memory(&encoding->worker->error);
	output_init(&encoding->output, encoding->worker, draft.bytes.limit);
	writer->offset = writer->blocks.length = 0;
	while (ok && draft.next_note < output_size(&state->notes))
		ok = copy_batch(&draft, &state->arrow, encoding);
	output_free(&draft.bytes);
	mg_buffer_free(&draft.body);
	mg_buffer_free(&draft.tags);
	free(draft.placements);
	free(draft.counts);
	free(draft.cells);
	return ok;
}

static bool
write_batch(struct encoding *encoding, bool last)
{
	struct file_state *state = encoding->state;
	struct arrow *arrow = &state->arrow;

	for (size_t i = 0; i < arrow->batch.columns; i++) {
		unsigned type = arrow_plainest_type(arrow, i);

		state->retyped |= arrow_started(arrow) && type != arrow->batch.vectors[i].type;
		arrow->batch.vectors[i].type = type;
	}
	if (!arrow_write(arrow, encoding))
		return false;
	if (arrow->batch.rows > 0 && (!last || state->retyped) && !take_notes(state))
		return false;
	mg_batch_clear(&arrow->batch);
	return true;
}

static bool
file_begin(struct encoding *encoding)
{
	struct file_state *state = encoding->state;

	output_init(&state->notes, encoding->worker, OUTPUT_UNLIMITED);
	return arrow_init(&state->arrow, encoding, true);
}

static bool
file_row(struct encoding *encoding, const struct mg_value *cells)
{
	struct arrow *arrow = &((struct file_state *)encoding->state)->arrow;

	return arrow_add(arrow, encoding, cells) &&
	    (!arrow_full(arrow) || write_batch(encoding, false));
}

static bool
file_end(struct encoding *encoding, const struct encoder_changes *changes)
{
	struct file_state *state = encoding->state;

	(void)changes;
	if (encoding->columns.count == 0)
		return true;
	if (!write_batch(encoding, true) || (state->retyped && !rewrite(encoding)))
		return false;
	mg_arrow_put_end(&state->arrow.writer, &state->arrow.batch);
	return output_fits(&encoding->output, 0);
}

static void
file_release(struct encoding *encoding)
{
	struct file_state *state = encoding->state;

	arrow_free(&state->arrow);
	if (state->notes.worker != NULL)
		output_free(&state->notes);
}

const struct format format_arrow_file = {
	.state_size = sizeof(struct file_state),
	.begin = file_begin,
	.row = file_row,
	.end = file_end,
	.release = file_release,
};
