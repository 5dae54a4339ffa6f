/* tools/mgctl/shell/columns.h: how a CSV file's columns go into a table. Whatever fails has said
 * why, and on which line. */
#pragma once
#include "tools/mgctl/shell/csv.h"
#include "tools/mgctl/shell/number.h"
#include "tools/mgctl/shell/state.h"

enum column_kind {
	COLUMN_TEXT,
	COLUMN_NUMBER, /* anything else is refused */
	COLUMN_ANY, /* it has no type, so it takes a number as one */
	COLUMN_BLOB,
	COLUMN_OTHER, /* such as a date: it takes any text but an empty one */
	COLUMN_INTEGER, /* as a number, but none that has lost digits */
	COLUMN_FLAG, /* as a number, or TRUE or FALSE */
};

struct column {
	char *name;
	enum column_kind kind;
	bool required, known; /* NOT NULL; the table has it */
	enum spelling widest; /* of its cells */
	bool long_integers; /* that a real cannot hold */
	size_t numbers, texts, first_text_line;
	size_t doubtful_line; /* of a number that depends on the decimal mark */
};

struct columns {
	struct csv_file *file;
	char mark; /* see number_read() */
	struct column *list;
	size_t count;
	bool has_rows; /* one has fitted the header */
	struct mg_buffer create, insert; /* the first is empty if the table exists */
};

/* Reads the whole file, checks its shape, and matches it with the table. */
bool columns_plan(struct columns *, struct shell *, const char *table);
/* Sets one value for each column. Texts point into the row. */
bool columns_convert(const struct columns *, const struct csv_row *, struct mgc_value *out);
void columns_free(struct columns *);
