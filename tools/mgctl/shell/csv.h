/* tools/mgctl/shell/csv.h: the rows of a CSV file, as spreadsheets save one. Memory is bounded by
 * the longest row. A function that fails has said why. */
#pragma once
#include <stdint.h>
#include <stdio.h>

#include "tools/libmg/mg.h"

struct csv_file {
	const char *name;
	FILE *stream;
	int64_t size;
	char separator;
	bool spaced; /* as in "a, b", so spaces around cells are dropped */
	size_t header_line; /* titles stand before it */
};

/* Each cell is text, or NULL if it is empty and not quoted. */
struct csv_row {
	const struct mgc_value *cells;
	size_t count, filled; /* the second leaves out the empty cells at its end */
	size_t line;
	int64_t offset;
};

/* Finds the separator and the header, each unless it is given. Close it even if this fails. */
bool csv_open(struct csv_file *, const char *path, char separator, size_t header_line);
/* Shows the header, and then each row that is not blank, until see() fails. */
bool csv_walk(struct csv_file *, bool (*see)(void *arg, const struct csv_row *), void *arg);
void csv_close(struct csv_file *);
