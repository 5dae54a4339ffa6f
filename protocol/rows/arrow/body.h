/* protocol/rows/arrow/body.h: a batch as the buffers of Arrow's columnar format, and back. */
#pragma once
#include "protocol/rows/arrow/batch.h"
#include "protocol/rows/sink.h"

/* Arrow's FieldNode and Buffer structs. */
struct mg_arrow_node {
	uint64_t length, nulls;
};
struct mg_arrow_span {
	uint64_t offset, length;
};

/* Where one column's values lie in a body. The arrays have a place for each of a union's types. */
struct mg_placement {
	uint64_t type;
	uint64_t values[MG_NTYPES]; /* the numbers, or the offsets into the bytes */
	uint64_t bytes[MG_NTYPES];
};

/* Zero is an empty body. It borrows from its batch, which must not change until it is put. */
struct mg_arrow_body {
	struct mg_buffer nodes, spans, placements; /* arrays of the structs above */
	struct mg_buffer sources; /* for each span its bytes, or NULL for the next of those below */
	struct mg_buffer derived;
	uint64_t rows, size;
};

/* Lays the batch out with its vectors' types, which must fit. Fails only without memory. */
bool mg_arrow_body_plan(struct mg_arrow_body *, const struct mg_batch *);
void mg_arrow_body_put(const struct mg_arrow_body *, struct mg_sink *);
void mg_arrow_body_free(struct mg_arrow_body *);

/* The value that had this tag, from the bytes of a body that was put. The index counts all the
 * rows before it; in a union, only those with the same tag. */
struct mg_value mg_arrow_body_get(
    const char *body, const struct mg_placement *, enum mg_type tag, size_t index);
