#include "protocol/rows/table.h"

#include "protocol/rows/arrow/ipc.h"
#include "protocol/rows/json.h"

static bool
encode_json(struct mg_sink *sink, bool typed, const struct mg_columns *columns,
    const struct mg_value *cells, size_t rows)
{
	struct mg_json_rows form;
	bool ok = mg_json_rows_init(&form, columns, typed ? MG_NOTATION_TYPED : MG_NOTATION_PLAIN);

	if (typed)
		mg_json_open_typed(sink, columns);
	else
		mg_sink_puts(sink, "[");
	for (size_t row = 0; ok && row < rows; row++) {
		if (row > 0)
			mg_sink_puts(sink, ",");
		ok = mg_json_put_row(sink, &form, cells + row * columns->count) == columns->count;
	}
	if (typed)
		mg_json_close_typed(sink, 0, NULL);
	else
		mg_sink_puts(sink, "]");
	mg_json_rows_free(&form);
	return ok;
}

static bool
encode_arrow(struct mg_sink *sink, bool file, const struct mg_columns *columns,
    const struct mg_value *cells, size_t rows)
{
	struct mg_arrow_writer writer = { .sink = sink, .columns = columns, .file = file };
	struct mg_batch batch;
	bool ok = mg_batch_init(&batch, columns->count);

	for (size_t row = 0; ok && row < rows; row++)
		ok = mg_batch_add(&batch, cells + row * columns->count) == columns->count;
	if (ok) {
		for (size_t i = 0; i < columns->count; i++)
			batch.vectors[i].type = mg_vector_type(&batch.vectors[i]);
		mg_arrow_put_schema(&writer, &batch);
		if (rows > 0 && mg_arrow_plan_batch(&writer, &batch) > 0)
			mg_arrow_put_batch(&writer);
		mg_arrow_put_end(&writer, &batch);
	}
	mg_arrow_writer_free(&writer);
	mg_batch_free(&batch);
	return ok;
}

bool
mg_table_encode(struct mg_buffer *out, enum mg_format format, const char *const *names,
    size_t count, const struct mg_value *cells, size_t rows)
{
	struct mg_sink sink = { .buffer = *out, .mark = SIZE_MAX };
	bool typed = format == MG_FORMAT_TYPED;
	struct mg_columns columns;
	bool ok = mg_columns_init(&columns, count);

	for (size_t i = 0; ok && i < count; i++)
		ok = mg_column_set(&columns.list[i], names[i], NULL);
	ok = ok && (typed || mg_columns_distinguish(&columns));
	if (typed || format == MG_FORMAT_JSON)
		ok = ok && encode_json(&sink, typed, &columns, cells, rows);
	else
		ok = ok && encode_arrow(&sink, format == MG_FORMAT_ARROW, &columns, cells, rows);
	mg_columns_free(&columns);
	*out = sink.buffer;
	return mg_buffer_puts(out, "") && ok;
}
