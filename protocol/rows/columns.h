/* protocol/rows/columns.h: a result's columns, and names that tell them apart. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

/* The strings are UTF-8, and belong to the list. */
struct mg_column {
	char *name;
	char *declared; /* its type in the schema, or NULL */
};

/* Zero is an empty list. */
struct mg_columns {
	struct mg_column *list;
	size_t count;
};

/* Makes this many columns, each of which must then be set. These fail only without memory. */
bool mg_columns_init(struct mg_columns *, size_t count);
/* Copies the strings, with U+FFFD for each byte that is not UTF-8. */
bool mg_column_set(struct mg_column *, const char *name, const char *declared);
/* Renames repeats as SQLite does in a subquery, where case makes no difference: id, id:1, ID:2. */
bool mg_columns_distinguish(struct mg_columns *);
void mg_columns_free(struct mg_columns *);
