/* protocol/rows/json.h: values and rows as JSON text, with no whitespace. Strings are escaped in
 * the one form on which the JSON libraries of Python, JavaScript and Rust agree. */
#pragma once
#include "protocol/api/value.h"
#include "protocol/rows/columns.h"
#include "protocol/rows/sink.h"

enum mg_notation {
	MG_NOTATION_PLAIN, /* the json format: rows are objects */
	MG_NOTATION_PAGE, /* the same, with reals that keep their length when encoded again */
	MG_NOTATION_TYPED, /* lossless: rows are arrays */
};

/* What stands between the values of each row, worked out once. Zero may be freed. */
struct mg_json_rows {
	enum mg_notation notation;
	size_t columns;
	struct mg_buffer punctuation;
	size_t *starts; /* in the punctuation: of what precedes each value, of the row's end, and
	                   its end */
};

/* Fails only without memory. */
bool mg_json_rows_init(struct mg_json_rows *, const struct mg_columns *, enum mg_notation);
/* Returns the number of cells written: fewer than all if the next one is not UTF-8. */
size_t mg_json_put_row(struct mg_sink *, const struct mg_json_rows *, const struct mg_value *cells);
void mg_json_rows_free(struct mg_json_rows *);

/* Writes nothing, and fails, unless the text is UTF-8. */
bool mg_json_put_string(struct mg_sink *, const char *text, size_t length);
/* A string that is known to be UTF-8, or null for NULL. */
void mg_json_put_name(struct mg_sink *, const char *);

/* The array of a typed result's columns. */
void mg_json_put_columns(struct mg_sink *, const struct mg_columns *, const char *type_key);
/* The members of a typed result, up to its first row and from its last. The rowid may be NULL. */
void mg_json_open_typed(struct mg_sink *, const struct mg_columns *);
void mg_json_close_typed(struct mg_sink *, int64_t rows_changed, const int64_t *last_insert_rowid);
