/* tools/node/addon/bridge/read.h: filling libmg's structs from JavaScript values.
 * A function that returns false has thrown. What it fills in lasts as long as the arena. */
#pragma once
#include <stddef.h>

#include "tools/node/addon/bridge/js.h"

/* Zero is empty. */
struct arena {
	struct arena_block *blocks;
};

/* Zeroed. NULL, with an exception, without memory. */
void *arena_alloc(napi_env, struct arena *, size_t count, size_t size);
void arena_free(struct arena *);

enum field_type {
	FIELD_TEXT, /* const char *, without NUL */
	FIELD_POSITIVE, /* int64_t, rounded up; libmg would take 0 for "not given" */
	FIELD_FLAG,
	FIELD_DESCRIPTOR,
	FIELD_CHOICE, /* an enum, by name */
	FIELD_PARAMETER, /* struct mgc_value */
	FIELD_OBJECT,
	FIELD_LIST, /* a pointer, and a count elsewhere */
};

/* A property, and where it goes. A table of them ends with an empty one. */
struct field {
	const char *name;
	enum field_type type;
	size_t offset;
	const char *const *choices; /* CHOICE: ends with NULL */
	const struct field *inner; /* OBJECT: its table. LIST: how to read an item */
	size_t count_offset, item_size; /* LIST */
};

extern const struct field text_item;

/* For a table. Define STRUCT as the type that it fills in. */
#define FIELD(key, kind, member) \
	.name = (key), .type = FIELD_##kind, .offset = offsetof(STRUCT, member)
#define LIST(key, item, member, count) \
	FIELD(key, LIST, member), .inner = (item), .count_offset = offsetof(STRUCT, count), \
				  .item_size = sizeof *((STRUCT *)0)->member

/* Properties that are undefined are left out, as is an undefined object. One that the table lacks
 * is refused. */
bool read_object(napi_env, struct arena *, napi_value, const struct field *table, void *out);
/* The same, from one value for each of the table's fields. */
bool read_values(
    napi_env, struct arena *, const napi_value *, const struct field *table, void *out);
bool read_text(napi_env, struct arena *, napi_value, const char *name, const char **out);
bool read_positive(napi_env, napi_value, const char *name, int64_t *out);
