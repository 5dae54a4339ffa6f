/* protocol/rows/table.h: a small result that is already in memory, in any format. */
#pragma once
#include "protocol/ipc/job.h"

/* Appends the rows, whose cells lie one row after another, in the form of a worker's result (see
 * protocol/ipc/job.h); an Arrow stream comes whole, with its end marker. Fails without memory, or
 * for text that is not UTF-8 in any format but typed. */
bool mg_table_encode(struct mg_buffer *out, enum mg_format, const char *const *names,
    size_t columns, const struct mg_value *cells, size_t rows);
