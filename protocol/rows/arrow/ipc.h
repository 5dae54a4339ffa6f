/* protocol/rows/arrow/ipc.h: Arrow's IPC formats: metadata version 5, little-endian, uncompressed.
 *
 *   message = FF FF FF FF | int32 size of metadata | Message flatbuffer, padded to 8 | body
 *   stream  = schema message | batch message ... | FF FF FF FF 00 00 00 00
 *   file    = "ARROW1" 00 00 | stream | Footer flatbuffer | int32 size of footer | "ARROW1"
 *
 * A lack of memory shows as the sink's failure. */
#pragma once
#include "protocol/rows/arrow/body.h"
#include "protocol/rows/columns.h"

#define MG_ARROW_MAGIC "ARROW1"
#define MG_ARROW_END_MARKER "\xff\xff\xff\xff\0\0\0\0"
#define MG_ARROW_END_MARKER_SIZE 8

/* Set the first three members, which are borrowed, and zero the rest. */
struct mg_arrow_writer {
	struct mg_sink *sink;
	const struct mg_columns *columns;
	bool file;
	uint64_t offset; /* bytes put so far */
	size_t lead; /* how many of the next batch's bytes are among those */
	struct mg_arrow_body body; /* of the batch last planned */
	struct mg_buffer metadata;
	struct mg_buffer blocks; /* a file's index: 24 bytes for each batch */
};

/* The schema has the types of the batch's vectors. */
void mg_arrow_put_schema(struct mg_arrow_writer *, const struct mg_batch *);
/* Returns how many bytes mg_arrow_put_batch() then puts; 0 on failure. */
uint64_t mg_arrow_plan_batch(struct mg_arrow_writer *, const struct mg_batch *);
void mg_arrow_put_batch(struct mg_arrow_writer *);
/* After a batch, puts the first bytes of the next, which must follow, even if it has no rows.
 * Readers take a stream that stops between two messages, or in a message's first 8 bytes, for a
 * whole one. A stream that stops here fails. */
void mg_arrow_put_lead(struct mg_arrow_writer *);
/* The end marker, and a file's footer, which repeats the schema. */
void mg_arrow_put_end(struct mg_arrow_writer *, const struct mg_batch *);
void mg_arrow_writer_free(struct mg_arrow_writer *);

/* Where a stream from the writer above has got to, for one who passes it on. Start with zeros. */
struct mg_arrow_position {
	uint8_t head[48]; /* of the current message, as far as the length of its body */
	size_t in_head;
	uint64_t after_head; /* what remains of the message, once its head is whole */
};

void mg_arrow_advance(struct mg_arrow_position *, const char *bytes, size_t length);
/* Gives up to "room" of the bytes that make a stream that stops here fail in every reader, and
 * advances over them. Returns their number: 0 once it would fail. */
size_t mg_arrow_break(struct mg_arrow_position *, char *bytes, size_t room);
