#include "protocol/rows/arrow/body.h"

#define ALIGNMENT 8

/* One column on its way into a body. */
struct layout {
	struct mg_arrow_body *body;
	const struct mg_vector *vector;
	size_t rows, counts[MG_NTYPES];
	struct mg_placement placement;
};

static size_t
padding(size_t length)
{
	return -length & (ALIGNMENT - 1);
}

static void
add_node(struct mg_arrow_body *body, size_t length, size_t nulls)
{
	struct mg_arrow_node node = { length, nulls };

	mg_buffer_add(&body->nodes, &node, sizeof node);
}

static void
add_span(struct mg_arrow_body *body, const void *source, size_t length)
{
	struct mg_arrow_span span = { body->size, length };

	mg_buffer_add(&body->spans, &span, sizeof span);
	mg_buffer_add(&body->sources, &source, sizeof source);
	body->size += length + padding(length);
}

/* Adds a span that the batch has no bytes for. Returns them, aligned and zeroed, or NULL. */
static void *
derive_span(struct mg_arrow_body *body, size_t length)
{
	size_t padded = length + padding(length);
	char *bytes = mg_buffer_reserve(&body->derived, padded);

	if (bytes == NULL)
		return NULL;
	add_span(body, NULL, length);
	body->derived.length += padded;
	return memset(bytes, 0, padded);
}

static void
add_validity(struct layout *layout, size_t nulls)
{
	uint8_t *bits = derive_span(layout->body, nulls > 0 ? (layout->rows + 7) / 8 : 0);

	for (size_t row = 0; bits != NULL && nulls > 0 && row < layout->rows; row++)
		bits[row / 8] |= (layout->vector->tags[row] != MG_NULL) << row % 8;
}

/* An array of this length has a place for every row, or else for only those of its own type. */
static bool
has_place(const struct layout *layout, size_t row, enum mg_type type, size_t length)
{
	return length == layout->rows || layout->vector->tags[row] == type;
}

static void
add_numbers(struct layout *layout, enum mg_type type, size_t length)
{
	const struct mg_vector *vector = layout->vector;
	uint64_t *numbers;

	if (length == layout->rows && layout->counts[type] + layout->counts[MG_NULL] == length) {
		add_span(layout->body, vector->slots, length * sizeof *numbers);
		return;
	}
	numbers = derive_span(layout->body, length * sizeof *numbers);
	for (size_t row = 0; numbers != NULL && row < layout->rows; row++) {
		double real = (double)(int64_t)vector->slots[row];

		if (vector->tags[row] == type)
			*numbers++ = vector->slots[row];
		else if (has_place(layout, row, type, length))
			memcpy(numbers++, &real, sizeof real);
	}
}

static void
add_strings(struct layout *layout, enum mg_type type, size_t length)
{
	const struct mg_vector *vector = layout->vector;
	const struct mg_buffer *bytes = type == MG_TEXT ? &vector->text : &vector->blobs;
	uint32_t *offsets = derive_span(layout->body, (length + 1) * sizeof *offsets), end = 0;

	for (size_t row = 0; offsets != NULL && row < layout->rows; row++)
		if (has_place(layout, row, type, length))
			*++offsets = end += (uint32_t)vector->slots[row];
	layout->placement.bytes[type] = layout->body->size;
	add_span(layout->body, bytes->data, bytes->length);
}

static void
add_array(struct layout *layout, enum mg_type type, size_t length, size_t nulls)
{
	add_node(layout->body, length, type == MG_NULL ? length : nulls);
	if (type == MG_NULL)
		return;
	add_validity(layout, nulls);
	layout->placement.values[type] = layout->body->size;
	if (type == MG_INTEGER || type == MG_REAL)
		add_numbers(layout, type, length);
	else
		add_strings(layout, type, length);
}

/* A union has no validity of its own: a NULL is a value of its Null child. */
static void
add_union(struct layout *layout)
{
	uint32_t next[MG_NTYPES] = { 0 }, *offsets;

	add_node(layout->body, layout->rows, 0);
	add_span(layout->body, layout->vector->tags, layout->rows);
	offsets = derive_span(layout->body, layout->rows * sizeof *offsets);
	for (size_t row = 0; offsets != NULL && row < layout->rows; row++)
		offsets[row] = next[layout->vector->tags[row]]++;
	for (enum mg_type type = MG_NULL; type < MG_NTYPES; type++)
		add_array(layout, type, layout->counts[type], 0);
}

static void
add_column(struct mg_arrow_body *body, const struct mg_vector *vector, size_t rows)
{
	struct layout layout = { body, vector, rows, .placement.type = vector->type };

	if (__builtin_popcount(vector->seen) == 1)
		layout.counts[__builtin_ctz(vector->seen)] = rows;
	else
		for (size_t row = 0; row < rows; row++)
			layout.counts[vector->tags[row]]++;
	if (vector->type == MG_ARROW_UNION)
		add_union(&layout);
	else
		add_array(&layout, vector->type, rows, layout.counts[MG_NULL]);
	mg_buffer_add(&body->placements, &layout.placement, sizeof layout.placement);
}

bool
mg_arrow_body_plan(struct mg_arrow_body *body, const struct mg_batch *batch)
{
	body->nodes.length = body->spans.length = body->placements.length = 0;
	body->sources.length = body->derived.length = 0;
	body->rows = batch->rows;
	body->size = 0;
	for (size_t i = 0; i < batch->columns; i++)
		add_column(body, &batch->vectors[i], batch->rows);
	return !(body->nodes.failed || body->spans.failed || body->placements.failed ||
	    body->sources.failed || body->derived.failed);
}

void
mg_arrow_body_put(const struct mg_arrow_body *body, struct mg_sink *sink)
{
	static const char zeros[ALIGNMENT];
	const struct mg_arrow_span *spans = (const void *)body->spans.data;
	const char *const *sources = (const void *)body->sources.data;
	size_t derived = 0;

	for (size_t i = 0; i < body->spans.length / sizeof *spans; i++) {
		size_t length = spans[i].length;

		if (sources[i] != NULL) {
			mg_sink_add(sink, sources[i], length);
		} else if (length > 0) {
			mg_sink_add(sink, body->derived.data + derived, length);
			derived += length + padding(length);
		}
		mg_sink_add(sink, zeros, padding(length));
	}
}

void
mg_arrow_body_free(struct mg_arrow_body *body)
{
	mg_buffer_free(&body->nodes);
	mg_buffer_free(&body->spans);
	mg_buffer_free(&body->placements);
	mg_buffer_free(&body->sources);
	mg_buffer_free(&body->derived);
}

struct mg_value
mg_arrow_body_get(
    const char *body, const struct mg_placement *placement, enum mg_type tag, size_t index)
{
	size_t stored = placement->type == MG_ARROW_UNION ? tag : placement->type;
	const char *values = body + placement->values[stored];
	struct mg_value value = { .type = tag };
	uint32_t bounds[2];

	if (tag == MG_INTEGER || tag == MG_REAL) {
		memcpy(&value.integer, values + index * sizeof value.integer, sizeof value.integer);
		if (stored != tag)
			value.integer = (int64_t)value.real;
	} else if (tag != MG_NULL) {
		memcpy(bounds, values + index * sizeof *bounds, sizeof bounds);
		value.bytes = body + placement->bytes[stored] + bounds[0];
		value.length = bounds[1] - bounds[0];
	}
	return value;
}
