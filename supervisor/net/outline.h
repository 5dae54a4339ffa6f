/* supervisor/net/outline.h: what can be told of a large JSON body as it arrives, in one pass and
 * without parsing it. It checks nothing: of a body that is not JSON, the outline means nothing. */
#pragma once
#include <stdint.h>

#include "protocol/text/buffer.h"

/* A body up to this size is parsed on the loop, and has no outline. */
#define SMALL_JSON 16384

/* All zero at first. */
struct outline {
	int64_t tree_bytes; /* about what jansson will take for its values, beside their text */
	/* The outermost object's short members, such as a timeout: each after a comma. */
	struct mg_buffer members;

	/* outline.c's own. */
	size_t read, member_at; /* offsets in the body */
	int64_t depth;
	bool quoted;
};

/* Reads on to the end of the body so far. */
void outline_extend(struct outline *, const struct mg_buffer *body);
