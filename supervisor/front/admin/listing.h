/* supervisor/front/admin/listing.h: answering with a JSON array that may be long. The loop only
 * copies plain rows; a thread completes, sorts and encodes them. */
#pragma once
#include "supervisor/net/http.h"

struct listing_type {
	size_t row_size;
	void (*complete)(void *row); /* may be NULL */
	json_t *(*describe)(const void *row);
	void (*release)(void *row); /* frees what it holds; may be NULL */
};

struct listing_order {
	int (*compare)(const void *, const void *);
	bool needs_complete; /* otherwise only the rows within the limit are completed */
};

/* Takes over the buffer of rows, and replies with the first so many. */
void listing_reply(struct request *, const struct listing_type *, struct mg_buffer *rows,
    struct listing_order, size_t limit);
