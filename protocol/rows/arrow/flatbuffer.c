#include "protocol/rows/arrow/flatbuffer.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are copied as they lie");

#define MAX_ALIGNMENT 8

static void
add_zeros(struct mg_buffer *flat, size_t count)
{
	char *end = mg_buffer_reserve(flat, count);

	if (end != NULL) {
		memset(end, 0, count + 1);
		flat->length += count;
	}
}

static void
add_number(struct mg_buffer *flat, uint64_t value, size_t size)
{
	mg_buffer_add(flat, &value, size);
}

static void
set_number(struct mg_buffer *flat, size_t position, uint64_t value, size_t size)
{
	if (!flat->failed)
		memcpy(flat->data + position, &value, size);
}

/* Pads until what follows a header of this size is aligned. */
static void
align(struct mg_buffer *flat, size_t alignment, size_t header)
{
	add_zeros(flat, -(flat->length + header) & (alignment - 1));
}

static void
link_here(struct mg_buffer *flat, size_t reference)
{
	set_number(flat, reference, flat->length - reference, MG_FLAT_REFERENCE);
}

size_t
mg_flat_start(struct mg_buffer *flat)
{
	flat->length = 0;
	add_zeros(flat, MG_FLAT_REFERENCE);
	return 0;
}

/* A table starts with the distance back to its vtable, which holds 16-bit numbers: its own size,
 * the table's, and where in the table each field lies. */
void
mg_flat_table(struct mg_buffer *flat, size_t reference, struct mg_flat_field *fields, size_t count)
{
	const size_t entry = sizeof(uint16_t), vtable_size = (2 + count) * entry;
	size_t vtable, table;

	align(flat, entry, 0);
	vtable = flat->length;
	add_zeros(flat, vtable_size);
	align(flat, sizeof(int32_t), 0);
	table = flat->length;
	link_here(flat, reference);
	add_number(flat, table - vtable, sizeof(int32_t));
	for (size_t i = 0; i < count; i++) {
		if (fields[i].size == 0)
			continue;
		align(flat, fields[i].size, 0);
		fields[i].position = flat->length;
		set_number(flat, vtable + (2 + i) * entry, flat->length - table, entry);
		add_number(flat, fields[i].value, fields[i].size);
	}
	set_number(flat, vtable, vtable_size, entry);
	set_number(flat, vtable + entry, flat->length - table, entry);
}

size_t
mg_flat_vector(
    struct mg_buffer *flat, size_t reference, const void *elements, size_t count, size_t size)
{
	size_t first;

	align(flat, size >= MAX_ALIGNMENT ? MAX_ALIGNMENT : sizeof(uint32_t), sizeof(uint32_t));
	link_here(flat, reference);
	add_number(flat, count, sizeof(uint32_t));
	first = flat->length;
	if (elements != NULL)
		mg_buffer_add(flat, elements, count * size);
	else
		add_zeros(flat, count * size);
	return first;
}

void
mg_flat_string(struct mg_buffer *flat, size_t reference, const char *text)
{
	mg_flat_vector(flat, reference, text, strlen(text), 1);
	add_zeros(flat, 1);
}

void
mg_flat_finish(struct mg_buffer *flat)
{
	align(flat, MAX_ALIGNMENT, 0);
}
