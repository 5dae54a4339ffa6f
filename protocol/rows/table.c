#include "protocol/rows/table.h"

#include <stdlib.h>

#include "protocol/rows/arrow/ipc.h"
#include "protocol/rows/json.h"

#define BATCH_CELLS 262144
#define BATCH_BYTES (4 << 20)

struct encoding {
	struct mg_sink *sink;
	const struct mg_table *table;
	struct mg_columns columns;
	struct mg_value *cells; /* of one row */
};

static const struct mg_value *
load(struct encoding *encoding, size_t row)
{
	const struct mg_table *table = encoding->table;

	for (size_t column = 0; column < table->columns; column++)
		encoding->cells[column] = table->cell(table->source, row, column);
	return encoding->cells;
}

static bool
encode_json(struct encoding *encoding, bool typed)
{
	const struct mg_columns *columns = &encoding->columns;
	struct mg_sink *sink = encoding->sink;
	struct mg_json_rows form;
	bool ok = mg_json_rows_init(&form, columns, typed ? MG_NOTATION_TYPED : MG_NOTATION_PLAIN);

	if (typed)
		mg_json_open_typed(sink, columns);
	else
		mg_sink_puts(sink, "[");
	for (size_t row = 0; ok && row < encoding->table->rows && !sink->buffer.failed; row++) {
		if (row > 0)
			mg_sink_puts(sink, ",");
		ok = mg_json_put_row(sink, &form, load(encoding, row)) == columns->count;
	}
	if (typed)
		mg_json_close_typed(sink, 0, NULL);
	else
		mg_sink_puts(sink, "]");
	mg_json_rows_free(&form);
	return ok;
}

/* Without a writer, it only learns which types the columns hold. */
static bool
pass_over_batches(struct encoding *encoding, struct mg_batch *batch, struct mg_arrow_writer *writer)
{
	size_t rows = encoding->table->rows;

	for (size_t row = 0; row < rows && !encoding->sink->buffer.failed; row++) {
		if (mg_batch_add(batch, load(encoding, row)) != batch->columns)
			return false;
		if (row + 1 < rows && batch->rows * batch->columns < BATCH_CELLS &&
		    batch->bytes < BATCH_BYTES)
			continue;
		if (writer != NULL && mg_arrow_plan_batch(writer, batch) > 0)
			mg_arrow_put_batch(writer);
		mg_batch_clear(batch);
	}
	return true;
}

static bool
encode_arrow(struct encoding *encoding, bool file)
{
	struct mg_arrow_writer writer = {
		.sink = encoding->sink, .columns = &encoding->columns, .file = file
	};
	struct mg_batch batch;
	bool ok = mg_batch_init(&batch, encoding->columns.count) &&
	    pass_over_batches(encoding, &batch, NULL);

	if (ok) {
		for (size_t i = 0; i < batch.columns; i++)
			batch.vectors[i].type = mg_vector_type(&batch.vectors[i]);
		mg_arrow_put_schema(&writer, &batch);
		ok = pass_over_batches(encoding, &batch, &writer);
	}
	if (ok)
		mg_arrow_put_end(&writer, &batch);
	mg_arrow_writer_free(&writer);
	mg_batch_free(&batch);
	return ok;
}

bool
mg_table_put(struct mg_sink *sink, enum mg_format format, const struct mg_table *table)
{
	struct encoding encoding = { sink, table,
		.cells = calloc(table->columns + 1, sizeof(struct mg_value)) };
	bool typed = format == MG_FORMAT_TYPED;
	bool ok = encoding.cells != NULL && mg_columns_init(&encoding.columns, table->columns);

	for (size_t i = 0; ok && i < table->columns; i++)
		ok = mg_column_set(&encoding.columns.list[i], table->names[i], NULL);
	ok = ok && (typed || mg_columns_distinguish(&encoding.columns));
	if (typed || format == MG_FORMAT_JSON)
		ok = ok && encode_json(&encoding, typed);
	else
		ok = ok && encode_arrow(&encoding, format == MG_FORMAT_ARROW);
	mg_columns_free(&encoding.columns);
	free(encoding.cells);
	return ok && !sink->buffer.failed;
}

struct array {
	const struct mg_value *cells;
	size_t columns;
};

static struct mg_value
array_cell(void *source, size_t row, size_t column)
{
	const struct array *array = source;

	return array->cells[row * array->columns + column];
}

bool
mg_table_encode(struct mg_buffer *out, enum mg_format format, const char *const *names,
    size_t columns, const struct mg_value *cells, size_t rows)
{
	struct mg_sink sink = { .buffer = *out, .mark = SIZE_MAX };
	struct mg_table table = { names, columns, rows, array_cell,
		&(struct array){ cells, columns } };
	bool ok = mg_table_put(&sink, format, &table);

	*out = sink.buffer;
	return mg_buffer_puts(out, "") && ok;
}
