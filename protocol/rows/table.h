/* protocol/rows/table.h: a result that is already complete, in any format. */
#pragma once
#include "protocol/ipc/job.h"
#include "protocol/rows/sink.h"

/* Rows are asked for in order, perhaps more than once from the first. A cell's bytes last until
 * another row is asked for. */
struct mg_table {
	const char *const *names;
	size_t columns, rows;
	struct mg_value (*cell)(void *source, size_t row, size_t column);
	void *source;
};

/* Puts the rows in the form of a worker's result (see protocol/ipc/job.h); an Arrow stream comes
 * whole, with its end marker. Fails with the sink, or for text that is not UTF-8 in any format but
 * typed. */
bool mg_table_put(struct mg_sink *, enum mg_format, const struct mg_table *);
/* The same, appended to a buffer, for cells that lie one row after another. */
bool mg_table_encode(struct mg_buffer *out, enum mg_format, const char *const *names,
    size_t columns, const struct mg_value *cells, size_t rows);
