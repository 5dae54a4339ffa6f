/* protocol/api/value.h: one SQL value, and how it is read from its typed JSON form. */
#pragma once
#include <jansson.h>
#include <stdint.h>

#include "protocol/api/error.h"
#include "protocol/text/buffer.h"

enum mg_type {
	MG_NULL,
	MG_INTEGER,
	MG_REAL,
	MG_TEXT,
	MG_BLOB
};

struct mg_value {
	enum mg_type type;
	union {
		int64_t integer;
		double real;
		const char *bytes; /* borrowed */
	};
	size_t length; /* of the bytes */
};

/* Decimal digits, perhaps after a minus. */
bool mg_value_parse_integer(const char *, struct mg_value *out, struct mg_error *);
/* The value's bytes lie in the JSON value, or in scratch until that is next used. */
bool mg_value_from_json(
    const json_t *, struct mg_value *out, struct mg_buffer *scratch, struct mg_error *);
