/* tools/libmg/reply/rows.h: a JSON answer, parted into its rows and its control members.
 * Ownership: names, values and raw rows point into the scanned text. */
#pragma once
#include <jansson.h>

#include "protocol/text/buffer.h"
#include "tools/libmg/reply/scan.h"

/* Zero is empty. */
struct rows {
	struct mg_buffer tables, columns, values; /* arrays of the public structs */
	bool listed; /* the tables came as "results" */
	/* Untyped rows, as they were sent. */
	char *raw;
	size_t raw_length, raw_count;
};

/* Reads a whole object. Returns its other members, or NULL if it is malformed, the scan's check
 * said no, or memory ran out. */
json_t *rows_read(struct rows *, struct scan *, bool typed);
bool rows_out_of_memory(const struct rows *);
void rows_free(struct rows *);

static inline size_t
rows_table_count(const struct rows *rows)
{
	return rows->tables.length / sizeof(struct mgc_table);
}
