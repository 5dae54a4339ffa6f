/* The numbers and the order of fields are those of Arrow's Schema.fbs, Message.fbs and File.fbs. */
#include "protocol/rows/arrow/ipc.h"

#include <string.h>
#include <sys/param.h>

#include "protocol/count.h"
#include "protocol/rows/arrow/flatbuffer.h"

#define CONTINUATION UINT32_MAX
#define PREFIX_SIZE 8 /* the continuation and the size */
#define LEAD_SIZE (PREFIX_SIZE + MG_FLAT_REFERENCE) /* the same in all batches of a stream */
#define METADATA_V5 4
#define HEADER_SCHEMA 1
#define HEADER_RECORD_BATCH 3
#define PRECISION_DOUBLE 2
#define UNION_DENSE 1

#define REFERENCE \
	{ \
		.size = MG_FLAT_REFERENCE \
	}
#define NUMBER(type, number) \
	{ \
		.size = sizeof(type), .value = (number) \
	}

struct block {
	uint64_t offset;
	uint32_t metadata_size, padding;
	uint64_t body_size;
};

static const struct {
	uint8_t id; /* in the schema's Type union */
	const char *child_name;
} types[] = {
	[MG_NULL] = { 1, "null" },
	[MG_INTEGER] = { 2, "integer" },
	[MG_REAL] = { 3, "real" },
	[MG_TEXT] = { 5, "text" },
	[MG_BLOB] = { 4, "blob" },
	[MG_ARROW_UNION] = { 14, NULL },
};

static void
add_type(struct mg_buffer *flat, size_t reference, unsigned type)
{
	static const int32_t type_ids[] = { MG_NULL, MG_INTEGER, MG_REAL, MG_TEXT, MG_BLOB };
	struct mg_flat_field signed_64[] = { NUMBER(int32_t, 64), NUMBER(bool, true) };
	struct mg_flat_field precision[] = { NUMBER(int16_t, PRECISION_DOUBLE) };
	struct mg_flat_field dense[] = { NUMBER(int16_t, UNION_DENSE), REFERENCE };

	if (type == MG_INTEGER) {
		mg_flat_table(flat, reference, signed_64, MG_COUNT(signed_64));
	} else if (type == MG_REAL) {
		mg_flat_table(flat, reference, precision, MG_COUNT(precision));
	} else if (type == MG_ARROW_UNION) {
		mg_flat_table(flat, reference, dense, MG_COUNT(dense));
		mg_flat_vector(flat, dense[1].position, type_ids, MG_NTYPES, sizeof *type_ids);
	} else {
		mg_flat_table(flat, reference, NULL, 0);
	}
}

static void
add_field(struct mg_buffer *flat, size_t reference, const char *name, unsigned type)
{
	enum {
		NAME,
		NULLABLE,
		TYPE_ID,
		TYPE,
		DICTIONARY,
		CHILDREN
	};
	struct mg_flat_field field[] = { [NAME] = REFERENCE,
		[NULLABLE] = NUMBER(bool, true),
		[TYPE_ID] = NUMBER(uint8_t, types[type].id),
		[TYPE] = REFERENCE,
		[CHILDREN] = REFERENCE };
	size_t children = type == MG_ARROW_UNION ? MG_NTYPES : 0, next;

	mg_flat_table(flat, reference, field, MG_COUNT(field));
	mg_flat_string(flat, field[NAME].position, name);
	add_type(flat, field[TYPE].position, type);
	next = mg_flat_vector(flat, field[CHILDREN].position, NULL, children, MG_FLAT_REFERENCE);
	for (unsigned child = 0; child < children; child++, next += MG_FLAT_REFERENCE)
		add_field(flat, next, types[child].child_name, child);
}

static void
add_schema(struct mg_arrow_writer *writer, size_t reference, const struct mg_batch *batch)
{
	enum {
		ENDIANNESS,
		FIELDS
	};
	struct mg_flat_field schema[] = { [FIELDS] = REFERENCE };
	struct mg_buffer *flat = &writer->metadata;
	size_t next;

	mg_flat_table(flat, reference, schema, MG_COUNT(schema));
	next =
	    mg_flat_vector(flat, schema[FIELDS].position, NULL, batch->columns, MG_FLAT_REFERENCE);
	for (size_t i = 0; i < batch->columns; i++, next += MG_FLAT_REFERENCE)
		add_field(flat, next, writer->columns->list[i].name, batch->vectors[i].type);
	mg_flat_finish(flat);
}

/* Returns the position of the reference to the message's header. The body's length ends 48 bytes
 * into the message, where struct mg_arrow_position expects it. */
static size_t
start_message(struct mg_buffer *flat, uint8_t header_type, uint64_t body_size)
{
	enum {
		VERSION,
		HEADER_TYPE,
		HEADER,
		BODY_LENGTH
	};
	struct mg_flat_field message[] = { [VERSION] = NUMBER(int16_t, METADATA_V5),
		[HEADER_TYPE] = NUMBER(uint8_t, header_type),
		[HEADER] = REFERENCE,
		[BODY_LENGTH] = NUMBER(int64_t, body_size) };

	mg_flat_table(flat, mg_flat_start(flat), message, MG_COUNT(message));
	return message[HEADER].position;
}

static void
add_structs(struct mg_buffer *flat, size_t reference, const struct mg_buffer *array, size_t size)
{
	mg_flat_vector(flat, reference, array->data, array->length / size, size);
}

static void
put(struct mg_arrow_writer *writer, const void *bytes, size_t length)
{
	writer->sink->buffer.failed |= writer->metadata.failed || writer->blocks.failed;
	mg_sink_add(writer->sink, bytes, length);
	writer->offset += length;
}

static void
put_metadata(struct mg_arrow_writer *writer)
{
	uint32_t prefix[] = { CONTINUATION, (uint32_t)writer->metadata.length };
	size_t from = writer->lead > 0 && !writer->metadata.failed ? writer->lead - PREFIX_SIZE : 0;

	if (writer->lead == 0)
		put(writer, prefix, PREFIX_SIZE);
	put(writer, writer->metadata.data + from, writer->metadata.length - from);
	writer->lead = 0;
}

void
mg_arrow_put_schema(struct mg_arrow_writer *writer, const struct mg_batch *batch)
{
	if (writer->file)
		put(writer, MG_ARROW_MAGIC "\0", sizeof MG_ARROW_MAGIC + 1);
	add_schema(writer, start_message(&writer->metadata, HEADER_SCHEMA, 0), batch);
	put_metadata(writer);
}

uint64_t
mg_arrow_plan_batch(struct mg_arrow_writer *writer, const struct mg_batch *batch)
{
	enum {
		LENGTH,
		NODES,
		BUFFERS
	};
	struct mg_flat_field header[] = {
		[LENGTH] = NUMBER(int64_t, batch->rows), [NODES] = REFERENCE, [BUFFERS] = REFERENCE
	};
	struct mg_arrow_body *body = &writer->body;
	struct mg_buffer *flat = &writer->metadata;

	if (!mg_arrow_body_plan(body, batch)) {
		writer->sink->buffer.failed = true;
		return 0;
	}
	mg_flat_table(
	    flat, start_message(flat, HEADER_RECORD_BATCH, body->size), header, MG_COUNT(header));
	add_structs(flat, header[NODES].position, &body->nodes, sizeof(struct mg_arrow_node));
	add_structs(flat, header[BUFFERS].position, &body->spans, sizeof(struct mg_arrow_span));
	mg_flat_finish(flat);
	return PREFIX_SIZE + flat->length + body->size - writer->lead;
}

void
mg_arrow_put_batch(struct mg_arrow_writer *writer)
{
	struct block block = { .offset = writer->offset,
		.metadata_size = (uint32_t)(PREFIX_SIZE + writer->metadata.length),
		.body_size = writer->body.size };

	if (writer->file)
		mg_buffer_add(&writer->blocks, &block, sizeof block);
	put_metadata(writer);
	mg_arrow_body_put(&writer->body, writer->sink);
	writer->offset += writer->body.size;
}

void
mg_arrow_put_lead(struct mg_arrow_writer *writer)
{
	uint32_t prefix[] = { CONTINUATION, (uint32_t)writer->metadata.length };

	put(writer, prefix, PREFIX_SIZE);
	put(writer, writer->metadata.data, LEAD_SIZE - PREFIX_SIZE);
	writer->lead = LEAD_SIZE;
}

void
mg_arrow_put_end(struct mg_arrow_writer *writer, const struct mg_batch *batch)
{
	enum {
		VERSION,
		SCHEMA,
		DICTIONARIES,
		BATCHES
	};
	struct mg_flat_field footer[] = { [VERSION] = NUMBER(int16_t, METADATA_V5),
		[SCHEMA] = REFERENCE,
		[DICTIONARIES] = REFERENCE,
		[BATCHES] = REFERENCE };
	struct mg_buffer *flat = &writer->metadata;

	put(writer, MG_ARROW_END_MARKER, MG_ARROW_END_MARKER_SIZE);
	if (!writer->file)
		return;
	mg_flat_table(flat, mg_flat_start(flat), footer, MG_COUNT(footer));
	mg_flat_vector(flat, footer[DICTIONARIES].position, NULL, 0, sizeof(struct block));
	add_structs(flat, footer[BATCHES].position, &writer->blocks, sizeof(struct block));
	add_schema(writer, footer[SCHEMA].position, batch);
	put(writer, flat->data, flat->length);
	put(writer, &(uint32_t){ (uint32_t)flat->length }, sizeof(uint32_t));
	put(writer, MG_ARROW_MAGIC, strlen(MG_ARROW_MAGIC));
}

void
mg_arrow_writer_free(struct mg_arrow_writer *writer)
{
	mg_arrow_body_free(&writer->body);
	mg_buffer_free(&writer->metadata);
	mg_buffer_free(&writer->blocks);
}

void
mg_arrow_advance(struct mg_arrow_position *at, const char *bytes, size_t length)
{
	for (size_t step; length > 0; bytes += step, length -= step) {
		uint32_t metadata_size;
		uint64_t body_size;

		if (at->in_head == sizeof at->head) {
			step = MIN(length, at->after_head);
			if ((at->after_head -= step) == 0)
				at->in_head = 0;
			continue;
		}
		step = MIN(length, sizeof at->head - at->in_head);
		memcpy(at->head + at->in_head, bytes, step);
		at->in_head += step;
		memcpy(&metadata_size, at->head + sizeof(uint32_t), sizeof metadata_size);
		memcpy(&body_size, at->head + sizeof at->head - sizeof body_size, sizeof body_size);
		at->after_head =
		    PREFIX_SIZE + (uint64_t)metadata_size + body_size - sizeof at->head;
	}
}

size_t
mg_arrow_break(struct mg_arrow_position *at, char *bytes, size_t room)
{
	/* Whichever bytes of a real size were sent already, these complete it to more than what
	 * follows. */
	static const char start[LEAD_SIZE + 1] = "\xff\xff\xff\xff\0\1\1\0fail";
	size_t count;

	if (at->in_head >= LEAD_SIZE)
		return 0;
	count = MIN(room, LEAD_SIZE - at->in_head);
	memcpy(bytes, start + at->in_head, count);
	mg_arrow_advance(at, bytes, count);
	return count;
}
