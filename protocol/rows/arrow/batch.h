/* protocol/rows/arrow/batch.h: rows gathered into columns, before their Arrow types are chosen. */
#pragma once
#include "protocol/api/value.h"

#define MG_NTYPES (MG_BLOB + 1)

/* An Arrow type is an enum mg_type (Null, Int64, Float64, Utf8, Binary), or this: a dense union
 * of those five, whose type ids are the same numbers. */
#define MG_ARROW_UNION MG_NTYPES

struct mg_vector {
	uint8_t *tags; /* each row's enum mg_type */
	uint64_t *slots; /* each row's number or length; 0 for NULL */
	struct mg_buffer text, blobs;
	/* These describe every row since mg_batch_init(). */
	unsigned seen; /* a bit for each enum mg_type */
	bool inexact; /* some integer has no equal double */
	unsigned type; /* the Arrow type to write it as; the batch's owner sets it */
};

/* Zero may be freed. */
struct mg_batch {
	struct mg_vector *vectors;
	size_t columns, rows, capacity;
	size_t bytes; /* of text and blobs */
	bool failed; /* out of memory, or past what Arrow's 32-bit offsets reach */
};

bool mg_batch_init(struct mg_batch *, size_t columns);
/* Copies a row. Returns the number of cells taken: fewer than all if the batch has failed or the
 * next one is not UTF-8, after which it may only be freed. */
size_t mg_batch_add(struct mg_batch *, const struct mg_value *cells);
/* Drops the rows, and keeps what is known of the columns. */
void mg_batch_clear(struct mg_batch *);
void mg_batch_free(struct mg_batch *);

/* Whether this Arrow type holds every value seen so far, with no loss. */
bool mg_vector_fits(const struct mg_vector *, unsigned type);
/* The plainest Arrow type that does. */
unsigned mg_vector_type(const struct mg_vector *);
