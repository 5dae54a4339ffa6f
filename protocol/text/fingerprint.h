/* protocol/text/fingerprint.h: what may be shown of a query in place of its SQL: its shape, which
 * is its text without values and comments, and with each list as if it had one item; and the
 * fingerprint, which is a hash of that shape. */
#pragma once
#include <inttypes.h>
#include <stddef.h>

#include "protocol/text/lexer.h"

#define MG_FINGERPRINT_FORMAT "%016" PRIx64

struct mg_shape {
	/* For SQL in which "text" can be a string. If this is NULL, it is always a name. */
	bool (*is_name)(void *arg, struct mg_token);
	void *arg;
	/* If this is not NULL, the text goes here, until that is longer than the limit. */
	struct mg_buffer *text;
	size_t limit;
};

/* Spacing and letter case do not count. Pass 0, or the fingerprint of the statements before it in a
 * batch. Never returns 0. */
uint64_t mg_fingerprint(uint64_t before, const char *sql, size_t length);
/* The same, with the options above. */
uint64_t mg_fingerprint_shape(
    uint64_t before, const char *sql, size_t length, const struct mg_shape *);
