#include "protocol/rows/arrow/batch.h"

#include <stdlib.h>

#include "protocol/rows/scan.h"

#define MIN_CAPACITY 16

bool
mg_batch_init(struct mg_batch *batch, size_t columns)
{
	*batch = (struct mg_batch){ .vectors = calloc(columns + 1, sizeof *batch->vectors) };
	batch->failed = batch->vectors == NULL;
	batch->columns = batch->failed ? 0 : columns;
	return !batch->failed;
}

static bool
grow(struct mg_batch *batch)
{
	size_t capacity = batch->capacity > 0 ? 2 * batch->capacity : MIN_CAPACITY;

	for (size_t i = 0; i < batch->columns; i++) {
		struct mg_vector *vector = &batch->vectors[i];
		uint8_t *tags = realloc(vector->tags, capacity);
		uint64_t *slots = reallocarray(vector->slots, capacity, sizeof *slots);

		vector->tags = tags != NULL ? tags : vector->tags;
		vector->slots = slots != NULL ? slots : vector->slots;
		if (tags == NULL || slots == NULL)
			return false;
	}
	batch->capacity = capacity;
	return true;
}

static bool
has_equal_double(int64_t integer)
{
	double real = (double)integer;

	return real < 0x1p63 && (int64_t)real == integer;
}

static bool
add_bytes(struct mg_batch *batch, struct mg_buffer *bytes, const struct mg_value *cell)
{
	batch->bytes += cell->length;
	batch->failed = bytes->length + cell->length > INT32_MAX ||
	    !mg_buffer_add(bytes, cell->bytes, cell->length);
	return !batch->failed;
}

static inline bool
add_cell(struct mg_batch *batch, struct mg_vector *vector, const struct mg_value *cell)
{
	uint64_t *slot = &vector->slots[batch->rows];

	vector->tags[batch->rows] = cell->type;
	vector->seen |= 1U << cell->type;
	switch (cell->type) {
	case MG_NULL:
		*slot = 0;
		break;
	case MG_INTEGER:
		*slot = (uint64_t)cell->integer;
		vector->inexact |= !has_equal_double(cell->integer);
		break;
	case MG_REAL:
		memcpy(slot, &cell->real, sizeof *slot);
		break;
	case MG_TEXT:
		*slot = cell->length;
		return mg_scan_utf8(cell->bytes, cell->length) &&
		    add_bytes(batch, &vector->text, cell);
	case MG_BLOB:
		*slot = cell->length;
		return add_bytes(batch, &vector->blobs, cell);
	}
	return true;
}

size_t
mg_batch_add(struct mg_batch *batch, const struct mg_value *cells)
{
	if (batch->rows == batch->capacity && !grow(batch)) {
		batch->failed = true;
		return 0;
	}
	for (size_t i = 0; i < batch->columns; i++)
		if (!add_cell(batch, &batch->vectors[i], &cells[i]))
			return i;
	batch->rows++;
	return batch->columns;
}

/* Frees a buffer that was mostly unused, or each column would keep its largest size for ever. */
static void
clear_bytes(struct mg_buffer *bytes)
{
	if (bytes->length < bytes->capacity / 4)
		mg_buffer_free(bytes);
	bytes->length = 0;
}

void
mg_batch_clear(struct mg_batch *batch)
{
	for (size_t i = 0; i < batch->columns; i++) {
		clear_bytes(&batch->vectors[i].text);
		clear_bytes(&batch->vectors[i].blobs);
	}
	batch->rows = batch->bytes = 0;
}

void
mg_batch_free(struct mg_batch *batch)
{
	for (size_t i = 0; i < batch->columns; i++) {
		free(batch->vectors[i].tags);
		free(batch->vectors[i].slots);
		mg_buffer_free(&batch->vectors[i].text);
		mg_buffer_free(&batch->vectors[i].blobs);
	}
	free(batch->vectors);
	*batch = (struct mg_batch){ 0 };
}

bool
mg_vector_fits(const struct mg_vector *vector, unsigned type)
{
	unsigned held = 1U << MG_NULL | 1U << type;

	if (type == MG_REAL && !vector->inexact)
		held |= 1U << MG_INTEGER;
	return type == MG_ARROW_UNION || (vector->seen & ~held) == 0;
}

unsigned
mg_vector_type(const struct mg_vector *vector)
{
	unsigned type = MG_NULL;

	while (!mg_vector_fits(vector, type))
		type++;
	return type;
}
