#include "worker/encode/arrow.h"

/* Large enough that readers spend little on each batch, and small enough to stay in the cache. */
#define BATCH_BYTES ((size_t)512 * 1024)
#define CELL_BYTES 8
/* With very many columns, smaller batches would be mostly metadata. */
#define MIN_BATCH_ROWS 256

bool
arrow_init(struct arrow *arrow, struct encoding *encoding, bool file)
{
	arrow->writer = (struct mg_arrow_writer){
		.sink = &encoding->output.sink, .columns = &encoding->columns, .file = file
	};
	return mg_batch_init(&arrow->batch, encoding->columns.count) ||
	    output_no_memory(&encoding->worker->error);
}

bool
arrow_add(struct arrow *arrow, struct encoding *encoding, const struct mg_value *cells)
{
	struct mg_batch *batch = &arrow->batch;
	size_t bytes = 0, taken;

	for (size_t i = 0; i < batch->columns; i++)
		if (cells[i].type == MG_TEXT || cells[i].type == MG_BLOB)
			bytes += cells[i].length;
	/* Refuse a huge row before it is copied. */
	if (bytes > BATCH_BYTES && !output_fits(&encoding->output, bytes))
		return false;
	if ((taken = mg_batch_add(batch, cells)) == batch->columns)
		return true;
	return batch->failed ? output_no_memory(&encoding->worker->error)
			     : encoding_fail_text(encoding, taken);
}

bool
arrow_full(const struct arrow *arrow)
{
	const struct mg_batch *batch = &arrow->batch;
	size_t cells = batch->rows >= MIN_BATCH_ROWS ? batch->rows * batch->columns : 0;

	return batch->bytes + cells * CELL_BYTES >= BATCH_BYTES;
}

bool
arrow_started(const struct arrow *arrow)
{
	return arrow->writer.offset > 0;
}

bool
arrow_write(struct arrow *arrow, struct encoding *encoding)
{
	if (!arrow_started(arrow))
		mg_arrow_put_schema(&arrow->writer, &arrow->batch);
	if (arrow->batch.rows > 0 || arrow->writer.lead > 0) {
		if (!output_fits(
			&encoding->output, mg_arrow_plan_batch(&arrow->writer, &arrow->batch)))
			return false;
		mg_arrow_put_batch(&arrow->writer);
	}
	return output_fits(&encoding->output, 0);
}

void
arrow_free(struct arrow *arrow)
{
	mg_batch_free(&arrow->batch);
	mg_arrow_writer_free(&arrow->writer);
}

/* SQLite's rules for a column's affinity, in its order. Of the names that it takes as numeric,
 * only these two say what the values will be: DATE and BOOLEAN, for example, do not. */
enum mg_type
arrow_declared_type(const struct mg_column *column)
{
	static const struct {
		const char *part;
		enum mg_type type;
	} rules[] = { { "INT", MG_INTEGER }, { "CHAR", MG_TEXT }, { "CLOB", MG_TEXT },
		{ "TEXT", MG_TEXT }, { "BLOB", MG_BLOB }, { "REAL", MG_REAL }, { "FLOA", MG_REAL },
		{ "DOUB", MG_REAL }, { "NUMERIC", MG_REAL }, { "DECIMAL", MG_REAL } };

	for (size_t i = 0; column->declared != NULL && i < sizeof rules / sizeof *rules; i++)
		if (strcasestr(column->declared, rules[i].part) != NULL)
			return rules[i].type;
	return MG_NULL;
}

unsigned
arrow_plainest_type(const struct arrow *arrow, size_t column)
{
	unsigned type = mg_vector_type(&arrow->batch.vectors[column]);

	return type != MG_NULL ? type : arrow_declared_type(&arrow->writer.columns->list[column]);
}
