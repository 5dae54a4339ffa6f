/* worker/encode/format.h: what each form of result implements, and what it is given. */
#pragma once
#include "protocol/rows/columns.h"
#include "worker/encode/output.h"

/* A format that fails sets the worker's error. It must keep the output within its limit. */
struct encoding {
	struct worker *worker;
	const struct mg_job *job;
	struct output output;
	struct mg_columns columns; /* of the current statement, after any projection */
	uint64_t statements, rows; /* begun, and encoded, before the current one */
	bool drops_rows; /* only the current statement's columns are wanted */
	void *state; /* the format's own, zeroed at first */
};

/* One that is given to encoder_with() needs only row(). */
struct format {
	size_t state_size;
	bool (*begin)(struct encoding *);
	bool (*row)(struct encoding *, const struct mg_value *cells);
	bool (*end)(struct encoding *, const struct encoder_changes *);
	bool (*pause)(struct encoding *); /* optional: the next row is slow to come */
	void (*release)(struct encoding *);
};

extern const struct format format_json, format_pages, format_arrow_file, format_arrow_stream;

/* For a caller that brings its own format, and writes what stands around the statements. */
struct encoder *encoder_with(struct worker *, const struct format *);
struct encoding *encoder_encoding(struct encoder *);
/* Fails because this column's text is not UTF-8. */
bool encoding_fail_text(struct encoding *, size_t column);
