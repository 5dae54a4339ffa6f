/* protocol/rows/arrow/flatbuffer.h: enough of FlatBuffers for Arrow's metadata.
 * References point forward, so an object is written before those that it refers to. Each function
 * takes the position of the reference to its object, and fills that in. */
#pragma once
#include <stdint.h>

#include "protocol/text/buffer.h"

#define MG_FLAT_REFERENCE 4 /* the size of one */

/* One field of a table, in the order of its schema. */
struct mg_flat_field {
	size_t size; /* 1, 2, 4 or 8; 0 if absent */
	uint64_t value;
	size_t position; /* set when it is written */
};

/* Empties the buffer, and returns the position of the reference to the root table. */
size_t mg_flat_start(struct mg_buffer *);
void mg_flat_table(struct mg_buffer *, size_t reference, struct mg_flat_field *, size_t count);
/* Without elements it is filled with zeros. Returns the position of the first. */
size_t mg_flat_vector(
    struct mg_buffer *, size_t reference, const void *elements, size_t count, size_t size);
void mg_flat_string(struct mg_buffer *, size_t reference, const char *);
/* Pads the buffer to a multiple of 8 bytes. */
void mg_flat_finish(struct mg_buffer *);
