/* tools/mgctl/frame/table.h: aligned columns. Cells are escaped here, so they may hold any bytes.
 * Nothing is stored: each cell is asked for twice, once to measure it and once to print it. */
#pragma once
#include <stdio.h>

#include "protocol/text/buffer.h"

enum table_align {
	TABLE_LEFT,
	TABLE_RIGHT
};

struct table {
	size_t rows, columns; /* row 0 is the heading */
	enum table_align (*cell)(const void *source, size_t row, size_t column, struct mg_buffer *);
	const void *source;
	bool ruled; /* lines between the columns and under the heading */
	bool (*stop)(void); /* if given, asked before each row is printed */
};

/* Never cuts a cell short. Returns false if memory ran out. */
bool table_write(const struct table *, FILE *);
